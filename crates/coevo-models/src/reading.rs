//! How a network reads the language model's vectors of each residue.

use ndarray::{Array2, Axis};

/// The options that both networks have for it. Their configurations say what each does.
#[derive(Clone, Copy)]
pub struct Reading {
    pub inner_layers: bool,
    pub limit: Option<f32>,
    pub dropout: f32,
}

impl Reading {
    /// The columns that are read, of a language model so wide.
    pub fn width(self, width: usize) -> usize {
        width * (1 + usize::from(self.inner_layers))
    }

    /// The `embedding`, and beside it the `inner` layers if they are read, within the limit.
    pub fn join(self, embedding: &Array2<f32>, inner: &Array2<f32>) -> Array2<f32> {
        let ((length, width), limit) = (embedding.dim(), self.limit.unwrap_or(f32::INFINITY));
        let mut joined = Array2::zeros((length, self.width(width)));
        for (mut columns, part) in
            joined.axis_chunks_iter_mut(Axis(1), width).zip([embedding, inner])
        {
            columns.zip_mut_with(part, |cut, value| *cut = value.clamp(-limit, limit));
        }
        joined
    }

    pub fn fault(self) -> Option<&'static str> {
        if self.limit.is_some_and(|limit| limit <= 0.0) {
            Some("the limit of the embedding must be more than 0")
        } else if !(0.0..1.0).contains(&self.dropout) {
            Some("a dropout must be at least 0 and less than 1")
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn the_inner_layers_and_the_limit_are_each_optional() {
        let (last, inner) = (array![[0.5, -7.0]], array![[3.0, 0.25]]);
        let plain = Reading { inner_layers: false, limit: None, dropout: 0.0 };
        assert_eq!(plain.join(&last, &inner), last);
        let both = Reading { inner_layers: true, limit: Some(1.0), ..plain };
        assert_eq!(both.join(&last, &inner), array![[0.5, -1.0, 1.0, 0.25]]);
    }
}
