//! Letters, and the states of a model that they stand for.

use crate::{Error, Result};

/// The code of the gap in every alphabet.
pub const GAP: u8 = 0;

/// The symbols of an alignment: the gap, then the letters. A symbol's code is its place among them.
///
/// ```
/// let rna = plmdca::Alphabet::rna();
/// assert_eq!(rna.symbols(), "-ACGU");
/// assert_eq!((rna.code(b'g'), rna.code(b'T'), rna.code(b'N')), (Some(3), Some(4), None));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "String", into = "String"))]
pub struct Alphabet(String);

impl Alphabet {
    /// The gap and the twenty amino acids, in plmc's order.
    pub fn protein() -> Self {
        Self("-ACDEFGHIKLMNPQRSTVWY".into())
    }

    /// The gap and the four bases.
    pub fn rna() -> Self {
        Self("-ACGU".into())
    }

    /// An alphabet of 3 to 64 different ASCII symbols, the first of which is the gap.
    pub fn new(symbols: &str) -> Result<Self> {
        let bytes = symbols.as_bytes();
        let is_new = |at: usize| bytes[at].is_ascii_graphic() && !bytes[..at].contains(&bytes[at]);
        if (3..=64).contains(&bytes.len()) && (0..bytes.len()).all(is_new) {
            Ok(Self(symbols.into()))
        } else {
            Err(Error::Alphabet(symbols.into()))
        }
    }

    /// The symbols, in the order of their codes.
    pub fn symbols(&self) -> &str {
        &self.0
    }

    /// The code of a symbol. Where the alphabet lacks the symbol itself, lower case reads as upper
    /// case, `-` and `.` as the gap, and `T` and `U` as each other among the four bases.
    pub fn code(&self, symbol: u8) -> Option<u8> {
        let find = |symbol| self.0.bytes().position(|own| own == symbol).map(|code| code as u8);
        let upper = symbol.to_ascii_uppercase();
        find(symbol).or_else(|| find(upper)).or_else(|| match upper {
            b'-' | b'.' => Some(GAP),
            b'T' if self.0.len() == 5 => find(b'U'),
            b'U' if self.0.len() == 5 => find(b'T'),
            _ => None,
        })
    }

    /// The symbols that are states of a model, in the order of its arrays.
    pub fn states(&self, gaps: Gaps) -> &str {
        &self.0[gaps.first_state().into()..]
    }
}

impl TryFrom<String> for Alphabet {
    type Error = Error;

    fn try_from(symbols: String) -> Result<Self> {
        Self::new(&symbols)
    }
}

impl From<Alphabet> for String {
    fn from(alphabet: Alphabet) -> Self {
        alphabet.0
    }
}

/// What a model makes of gaps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
pub enum Gaps {
    /// The gap is a state like any letter, as in CCMpred.
    #[default]
    State,
    /// A gap is missing data: it is neither predicted nor used to predict, as with `plmc -g`.
    Ignore,
}

impl Gaps {
    /// The code of state 0.
    pub(crate) fn first_state(self) -> u8 {
        u8::from(self == Self::Ignore)
    }

    /// The state that a code stands for, if any.
    pub(crate) fn state(self, code: u8) -> Option<usize> {
        code.checked_sub(self.first_state()).map(usize::from)
    }
}
