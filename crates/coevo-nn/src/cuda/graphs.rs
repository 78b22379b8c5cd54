//! Global attention, message passing and the edge update.

use std::ops::Range;

use coevo_cuda::{EdgeWeights, Matrix};

use super::{Cuda, Resident};
use crate::ops::{
    Attended, AttentionGradients, AttentionInputs, EdgeInputs, Edges, Gather, GlobalAttention,
    Lists, Neighbourhoods, Selection, edges,
};

impl Cuda {
    /// Hands the operands of one protein's attention to a `kernel`.
    fn attend<T>(
        &self,
        inputs: &AttentionInputs<Resident>,
        prior: &Resident,
        slope: f32,
        kernel: impl FnOnce(coevo_cuda::GlobalAttention) -> T,
    ) -> T {
        let (inputs, prior) = (&inputs.map(|x| self.floats(x)).into_array(), &self.floats(prior));
        kernel(coevo_cuda::GlobalAttention { lengths: &[prior.rows], inputs, prior, slope })
    }
}

impl GlobalAttention for Cuda {
    fn global_attention(
        &self,
        inputs: &AttentionInputs<Resident>,
        prior: &Resident,
        slope: f32,
    ) -> Attended<Resident> {
        let (output, weights) =
            self.attend(inputs, prior, slope, |all| self.0.global_attention(all));
        let weights = Matrix::new(weights, output.rows, output.rows).into();
        Attended { output: output.into(), weights }
    }

    fn global_attention_backward(
        &self,
        inputs: &AttentionInputs<Resident>,
        prior: &Resident,
        slope: f32,
        weights: &Resident,
        dy: &Resident,
    ) -> AttentionGradients<Resident> {
        let (weights, dy) = (self.floats(weights), self.floats(dy));
        let [items, key_scores, pair_weight, pair_readout, prior_readout] = self
            .attend(inputs, prior, slope, |all| {
                self.0.global_attention_backward(all, &weights, &dy)
            })
            .map(Into::into);
        AttentionInputs { items, key_scores, pair_weight, pair_readout, prior_readout }
    }
}

impl Gather for Cuda {
    fn gather(&self, x: &Resident, lists: &Lists) -> Resident {
        self.neighbour_means(x, &self.0.lists(&lists.starts, &lists.entries))
    }
}

impl Neighbourhoods for Cuda {
    type Selected = coevo_cuda::Lists;

    fn select(&self, scores: &Resident, selection: Selection) -> Self::Selected {
        let Selection { positions, best, reach } = selection;
        self.0.select_neighbours(&self.floats(scores), positions, best, reach)
    }

    fn sample(&self, lists: &Self::Selected, count: usize, seed: u32) -> Self::Selected {
        self.0.sample_neighbours(lists, count, seed)
    }

    fn neighbour_means_backward(&self, lists: &Self::Selected, dy: &Resident) -> Resident {
        self.neighbour_means(dy, &self.0.reverse_neighbours(lists))
    }

    fn neighbour_means(&self, x: &Resident, lists: &Self::Selected) -> Resident {
        self.0.gather(&self.floats(x), lists).into()
    }
}

impl Edges for Cuda {
    fn update_edges(
        &self,
        parts: &[&Resident],
        inputs: &EdgeInputs<Resident>,
        slope: f32,
    ) -> [Resident; 2] {
        let EdgeInputs { into_hidden, hidden_bias, first, second, merge, bias } = inputs;
        let (into_hidden, merge) = (&self.floats(into_hidden), &self.floats(merge));
        let (weights, x) = (EdgeWeights { into_hidden, merge, slope }, self.all(parts));
        if !weights.can_fuse(&x) {
            return edges::in_steps(self, parts, inputs, slope);
        }
        let addends = [hidden_bias, first, second, bias].map(|tensor| self.floats(tensor));
        self.0.update_edges(&x, weights, addends.each_ref()).map(Into::into)
    }

    fn update_edges_backward(
        &self,
        inputs: &EdgeInputs<Resident>,
        slope: f32,
        hidden: &Resident,
        dy: &Resident,
        wanted: &[Range<usize>],
    ) -> (Resident, Vec<Resident>) {
        let (into_hidden, merge) = (&self.floats(&inputs.into_hidden), &self.floats(&inputs.merge));
        let weights = EdgeWeights { into_hidden, merge, slope };
        if !weights.can_fuse(&[]) {
            return edges::backward_in_steps(self, inputs, slope, hidden, dy, wanted);
        }
        let (hidden, dy) = (self.floats(hidden), self.floats(dy));
        let pass = |columns| self.0.update_edges_backward(weights, &hidden, &dy, columns);
        let (mut d_hidden, d_parts): (Vec<_>, _) =
            wanted.iter().cloned().map(pass).map(|[first, dx]| (first, Resident::from(dx))).unzip();
        (d_hidden.pop().unwrap_or_else(|| pass(0..0)[0].clone()).into(), d_parts)
    }
}
