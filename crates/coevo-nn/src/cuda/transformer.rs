//! Products with frozen weights, which are bf16, and self-attention.

use bytes::Bytes;
use coevo_cuda::{Bf16, Maps, Matrix};
use half::bf16;
use ndarray::ArrayView2;

use super::{Cuda, Resident};
use crate::ops::{Finish, MapScale, Probe, Reduced, Sequences, Transformer};

impl Transformer for Cuda {
    /// Outputs × inputs, so that both factors run along the sum, which suits tensor cores best.
    type Frozen = Matrix<Bf16>;
    type Maps = Maps;

    fn frozen_layout(&self) -> &'static str {
        "cuda-bf16-v1"
    }

    fn freeze(&self, weight: ArrayView2<f32>) -> Vec<u8> {
        let mut bytes = vec![0; self.frozen_size(weight.dim())];
        for (pair, &value) in bytes.as_chunks_mut().0.iter_mut().zip(weight.t()) {
            *pair = bf16::from_f32(value).to_le_bytes();
        }
        bytes
    }

    fn frozen_size(&self, (inputs, outputs): (usize, usize)) -> usize {
        (2 * inputs * outputs).next_multiple_of(64)
    }

    fn frozen(&self, bytes: Bytes, (inputs, outputs): (usize, usize)) -> Matrix<Bf16> {
        Matrix::new(self.0.upload_bytes(&bytes[..2 * inputs * outputs]), outputs, inputs)
    }

    fn frozen_linear(
        &self,
        x: &Resident,
        weight: &Matrix<Bf16>,
        bias: &Resident,
        finish: Finish<Resident>,
    ) -> Resident {
        let x = match x {
            Resident::Floats(floats) => &self.0.narrow(floats),
            Resident::Rounded(rounded) => rounded,
        };
        let (y, bias) = (self.0.product(x, weight.t()), self.floats(bias));
        match finish {
            Finish::Gelu => return Resident::Rounded(self.0.gelu(&y, &bias)),
            Finish::Plain => self.0.add_bias(&y, Some(&bias), None),
            Finish::Add(residual) => self.0.add_bias(&y, Some(&bias), Some(&self.floats(residual))),
        }
        y.into()
    }

    fn start_maps(&self, probe: &Probe, tokens: usize) -> Maps {
        self.0.start_maps(&probe.weights, &probe.kept, tokens - 2)
    }

    fn self_attention(
        &self,
        qkv: &Resident,
        sequences: &Sequences<Resident>,
        probing: Option<(&Probe, &mut [Maps])>,
    ) -> Resident {
        let (qkv, rotary) = (self.floats(qkv), self.floats(sequences.rotary));
        assert_eq!(3 * rotary.columns * sequences.heads, qkv.columns);
        let maps = probing.map(|(_, maps)| maps).unwrap_or_default();
        Resident::Rounded(self.0.self_attention(&qkv, sequences.lengths, &rotary, maps))
    }

    fn finish_maps(&self, probe: &Probe, maps: Maps) -> Reduced<Resident> {
        let logarithm = match probe.scale {
            MapScale::Logarithm { floor, centre, spread } => Some([floor, centre, spread]),
            MapScale::ProductCorrected => None,
        };
        let [regression, channels] =
            self.0.finish_maps(maps, probe.intercept, logarithm, probe.regression_channel);
        let channels = (channels.columns > 0).then(|| channels.into());
        Reduced { regression: regression.into(), channels }
    }
}
