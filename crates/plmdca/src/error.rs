//! What can go wrong.

/// The result of a fallible call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Rows and columns in messages count from 1, and in fields from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The symbols do not make an alphabet.
    #[error(
        "`{0}` is not an alphabet: give the gap, then 2 to 63 letters, all different and in ASCII"
    )]
    Alphabet(String),
    /// There is nothing to fit.
    #[error("couplings need at least 1 row and 2 columns, and there are {rows} and {columns}")]
    TooSmall {
        /// Rows of the alignment.
        rows: usize,
        /// Columns of the alignment.
        columns: usize,
    },
    /// A row is longer or shorter than the first.
    #[error("row {} has {found} columns, and the first has {expected}", row + 1)]
    Ragged {
        /// The row.
        row: usize,
        /// Its length.
        found: usize,
        /// The length of the first row.
        expected: usize,
    },
    /// An array holds a code that the alphabet lacks.
    #[error("row {}, column {}: the alphabet has no code {code}", row + 1, column + 1)]
    Code {
        /// The row.
        row: usize,
        /// The column.
        column: usize,
        /// The code found there.
        code: u8,
    },
    /// A setting or an argument is outside its range.
    #[error("{name} must be {expected}")]
    Invalid {
        /// What was given.
        name: &'static str,
        /// What it has to be.
        expected: &'static str,
    },
    /// Supplied weights are not one for each row.
    #[error("there are {weights} weights for {rows} rows")]
    WeightCount {
        /// Weights supplied.
        weights: usize,
        /// Rows of the alignment.
        rows: usize,
    },
    /// The fit would exceed the memory limit. Nothing large has been allocated.
    #[error("this fit needs {} of memory, and the limit is {}", bytes(*needed), bytes(*limit))]
    MemoryLimit {
        /// Bytes that the fit needs.
        needed: u64,
        /// Bytes that it may use.
        limit: u64,
    },
    /// The operating system refused memory.
    #[error("the system refused {} of memory", bytes(*.0))]
    Allocation(u64),
    /// The progress callback asked to stop.
    #[error("the fit was cancelled")]
    Cancelled,
    /// The numbers overflowed, or a matrix could not be inverted.
    #[error("the fit broke down: {0}")]
    Numerical(String),
    /// The GPU failed.
    #[cfg(feature = "cuda")]
    #[error(transparent)]
    Device(#[from] coevo_cuda::Error),
    /// Bytes that were to be a parameter file are not one.
    #[error("not a model in plmc's parameter format: {0}")]
    Format(String),
    /// A stream could not be read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// Fails with [`Error::Invalid`] unless `holds`.
pub(crate) fn require(holds: bool, name: &'static str, expected: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid { name, expected }) }
}

/// Fails with [`Error::MemoryLimit`] if there is a limit and `needed` is above it.
pub(crate) fn require_memory(needed: u64, limit: Option<u64>) -> Result<()> {
    match limit {
        Some(limit) if needed > limit => Err(Error::MemoryLimit { needed, limit }),
        _ => Ok(()),
    }
}

fn bytes(count: u64) -> String {
    match count as f64 {
        count if count < 1e9 => format!("{:.0} MB", (count / 1e6).ceil()),
        count => format!("{:.1} GB", count / 1e9),
    }
}
