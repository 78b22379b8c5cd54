//! A Potts model and its energies.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};

use crate::Result;
use crate::error::require;

/// The pairs i < j of so many sites, with i outermost: the order of [`Model::couplings`].
pub fn pairs(sites: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..sites).flat_map(move |i| (i + 1..sites).map(move |j| (i, j)))
}

/// A Potts model: P(x) ∝ exp(Σᵢ hᵢ(xᵢ) + Σᵢ<ⱼ Jᵢⱼ(xᵢ, xⱼ)).
///
/// That exponent is a sequence's *energy* here, as in EVmutation: higher is more probable. Sites
/// count from 0. A symbol that is no state of the model, such as an ignored gap, adds nothing.
///
/// ```
/// use ndarray::array;
///
/// let model = plmdca::Model::new("AB", array![[1., 0.], [0., 0.]], array![[[2., 0.], [0., 2.]]])?;
/// assert_eq!(model.energy(b"AA")?, 3.0);
/// assert_eq!(model.mutation_effect(b"AA", &[(0, b'B'), (1, b'B')])?, -1.0);
/// assert_eq!(model.single_mutants(b"AA")?, array![[0., -3.], [0., -2.]]);
/// # Ok::<(), plmdca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "Unchecked"))]
pub struct Model {
    states: String,
    fields: Array2<f32>,
    couplings: Array3<f32>,
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct Unchecked {
    states: String,
    fields: Array2<f32>,
    couplings: Array3<f32>,
}

#[cfg(feature = "serde")]
impl TryFrom<Unchecked> for Model {
    type Error = crate::Error;

    fn try_from(parts: Unchecked) -> Result<Self> {
        Self::new(&parts.states, parts.fields, parts.couplings)
    }
}

impl Model {
    /// A model from one symbol for each state, and arrays shaped as [`Self::fields`] and
    /// [`Self::couplings`] return them.
    pub fn new(states: &str, fields: Array2<f32>, couplings: Array3<f32>) -> Result<Self> {
        let (sites, q) = fields.dim();
        require(states.is_ascii() && states.len() >= 2, "states", "at least 2 ASCII symbols")?;
        require(sites >= 2 && q == states.len(), "fields", "at least 2 sites × the states")?;
        let shape = (sites * (sites - 1) / 2, q, q);
        require(couplings.dim() == shape, "couplings", "pairs × states × states")?;
        let couplings = match couplings.is_standard_layout() {
            true => couplings,
            false => couplings.as_standard_layout().into_owned(),
        };
        Ok(Self { states: states.into(), fields, couplings })
    }

    /// The number of sites.
    pub fn sites(&self) -> usize {
        self.fields.nrows()
    }

    /// The symbol of each state.
    pub fn states(&self) -> &str {
        &self.states
    }

    /// The state that a symbol stands for. Lower case reads as upper case unless it is a state.
    pub fn state(&self, symbol: u8) -> Option<usize> {
        let find = |symbol| self.states.bytes().position(|own| own == symbol);
        find(symbol).or_else(|| find(symbol.to_ascii_uppercase()))
    }

    /// h, sites × states.
    pub fn fields(&self) -> ArrayView2<'_, f32> {
        self.fields.view()
    }

    /// J, pairs × states of the earlier site × states of the later, in the order of [`pairs`].
    pub fn couplings(&self) -> ArrayView3<'_, f32> {
        self.couplings.view()
    }

    /// Jᵢⱼ, states of `i` × states of `j`.
    ///
    /// # Panics
    /// Unless `i` and `j` are two different sites.
    pub fn coupling(&self, i: usize, j: usize) -> ArrayView2<'_, f32> {
        let (low, high) = (i.min(j), i.max(j));
        assert!(low < high && high < self.sites(), "{i} and {j} are not a pair of sites");
        let pair = low * (2 * self.sites() - low - 1) / 2 + (high - low - 1);
        let block = self.couplings.index_axis(Axis(0), pair);
        if i < j { block } else { block.reversed_axes() }
    }

    /// The energy of a sequence that has one symbol for each site.
    pub fn energy(&self, sequence: &[u8]) -> Result<f64> {
        let states = self.encode(sequence)?;
        let term = |site: usize| Some(self.local_energy(&states[..site], site, states[site]?));
        Ok((0..self.sites()).filter_map(term).sum())
    }

    /// The energy of a mutant minus that of `sequence`. A substitution is a site and its new symbol.
    pub fn mutation_effect(&self, sequence: &[u8], substitutions: &[(usize, u8)]) -> Result<f64> {
        let mut states = self.encode(sequence)?;
        let mut effect = 0.0;
        for &(site, symbol) in substitutions {
            let new = self.state(symbol);
            require(site < self.sites() && new.is_some(), "a substitution", "within the model")?;
            let energy =
                |state: Option<_>| state.map_or(0.0, |a| self.local_energy(&states, site, a));
            effect += energy(new) - energy(states[site]);
            states[site] = new;
        }
        Ok(effect)
    }

    /// The effect of every single substitution in `sequence`, sites × states.
    pub fn single_mutants(&self, sequence: &[u8]) -> Result<Array2<f64>> {
        let states = self.encode(sequence)?;
        let energy = |(site, state)| self.local_energy(&states, site, state);
        let mut effects = Array2::from_shape_fn(self.fields.dim(), energy);
        for (mut effects, state) in effects.outer_iter_mut().zip(states) {
            effects -= state.map_or(0.0, |state| effects[state]);
        }
        Ok(effects)
    }

    fn encode(&self, sequence: &[u8]) -> Result<Vec<Option<usize>>> {
        require(sequence.len() == self.sites(), "the sequence", "as long as the model")?;
        Ok(sequence.iter().map(|&symbol| self.state(symbol)).collect())
    }

    /// The field of a state at a site, and its couplings to the other sites that `states` covers.
    fn local_energy(&self, states: &[Option<usize>], site: usize, state: usize) -> f64 {
        let others = states.iter().enumerate().filter(|&(other, _)| other != site);
        let couplings = others.filter_map(|(j, &b)| Some(self.coupling(site, j)[[state, b?]]));
        couplings.chain([self.fields[[site, state]]]).map(f64::from).sum()
    }
}
