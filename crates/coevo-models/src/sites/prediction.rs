//! From the site network's logits to calibrated probabilities and calls.

use coevo_nn::{Backend, Graph};
use ndarray::{Array1, Array2, ArrayView1, Axis, concatenate, s};
use serde::{Deserialize, Serialize};

use super::inputs::Known;
use super::structure::{COARSE_STATES, STATES};
use super::{Layers, SiteNetwork, Supplied, consensus};
use crate::esm::Features;
use crate::regression::sigmoid;
use crate::residues::largest_area;
use crate::{Evidence, Fusion, Model};

/// What a site touches. The network has an output for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Partner {
    /// Any protein, a copy of this one included.
    Any,
    /// Another protein.
    Hetero,
}

impl Partner {
    /// Both, in the order of the network's outputs.
    pub const ALL: [Self; 2] = [Self::Any, Self::Hetero];
}

/// How one output becomes probabilities and calls.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Calls {
    /// Multiplies the logit.
    pub slope: f32,
    /// Is then added to it.
    pub intercept: f32,
    /// The probability from which a residue is called a site.
    pub threshold: f32,
}

impl Calls {
    pub(super) fn probability(&self, logit: f32) -> f32 {
        sigmoid(self.slope * logit + self.intercept)
    }
}

/// What is fitted after the network's parameters.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fitted {
    /// How an alignment corrects ESM-2's logits of contact.
    pub fusion: Fusion,
    /// For each [`Partner`], `None` if the network has not been validated on such sites.
    pub calls: [Option<Calls>; 2],
}

/// What is predicted for each residue.
#[derive(Clone, Debug)]
pub struct Residues {
    /// One row a residue: a probability for each partner and for each of the eight states, then
    /// the relative accessibility.
    pub(crate) table: Array2<f32>,
}

impl Residues {
    /// The probabilities of being a site. They are NaN for a partner that has no [`Calls`].
    pub fn sites(&self, partner: Partner) -> Array1<f32> {
        self.table.column(partner as usize).to_owned()
    }

    /// The likeliest of DSSP's states `HGIEBTS`, or `C` for coil.
    pub fn ss8(&self) -> String {
        self.likeliest(|states| STATES.iter().copied().zip(states.iter().copied()).collect())
    }

    /// The likeliest of `H` (helix), `E` (strand) and `C` (coil).
    pub fn ss3(&self) -> String {
        self.likeliest(|states| {
            COARSE_STATES.map(|(letter, members)| (letter, states.slice(s![members]).sum())).into()
        })
    }

    fn likeliest(&self, letters: impl Fn(ArrayView1<f32>) -> Vec<(u8, f32)>) -> String {
        let states =
            self.table.slice(s![.., Partner::ALL.len()..Partner::ALL.len() + STATES.len()]);
        let best = |states| letters(states).into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
        states.outer_iter().filter_map(best).map(|(letter, _)| char::from(letter)).collect()
    }

    /// The accessible share of each residue's surface, in the isolated chain.
    pub fn rsa(&self) -> Array1<f32> {
        self.table.slice(s![.., -1]).to_owned()
    }

    /// The accessible area of each of these `residues`, in Å².
    pub fn asa(&self, residues: &[u8]) -> Array1<f32> {
        self.rsa() * residues.iter().map(|&residue| largest_area(residue)).collect::<Array1<_>>()
    }
}

impl<B: Backend> Model<B, SiteNetwork> {
    /// The sites in a protein of up to one window, and the L×L weights of the global attention.
    ///
    /// # Panics
    /// If `features` were made with [`Maps::None`](crate::esm::Maps::None).
    pub fn predict(
        &self,
        backend: &B,
        residues: &[u8],
        features: &Features<B>,
        evidence: Option<&Evidence>,
        supplied: &Supplied,
    ) -> (Residues, B::Tensor) {
        let graph = Graph::prediction(backend, &self.parameters);
        let [inner, contacts] = [&features.inner, &features.contacts]
            .map(|tensor| backend.download(tensor.as_ref().expect("maps were asked for")));
        let known = Known {
            residues,
            embedding: backend.download(&features.embedding),
            inner,
            logits: &features.logits,
            contacts,
            evidence,
            pssm: supplied.pssm.as_ref(),
        };
        let structure =
            supplied.correct(self.network.structure.predict(&graph, &features.embedding));
        let inputs = known.inputs(backend, structure.view(), &self.config, &self.fitted.fusion);
        let outputs = self.network.forward(&graph, &inputs, Layers::All);
        let mut sites = backend.download(&consensus(backend, outputs.logits));
        for (mut logits, calls) in sites.columns_mut().into_iter().zip(&self.fitted.calls) {
            logits.mapv_inplace(|logit| calls.map_or(f32::NAN, |calls| calls.probability(logit)));
        }
        let table = concatenate![Axis(1), sites, structure].as_standard_layout().into_owned();
        (Residues { table }, consensus(backend, outputs.attention))
    }

    /// Takes the structure head and the fusion of `other`, for a network whose data can teach
    /// neither. Returns whether the head has the same size here.
    pub fn borrow_structure(&mut self, backend: &B, other: &Self) -> bool {
        self.fitted.fusion = other.fitted.fusion.clone();
        for stage in ["structure", "alignments"] {
            self.record.extend(other.record.get(stage).map(|how| (stage.to_owned(), how.clone())));
        }
        self.adopt(backend, other, "structure.")
    }
}
