//! Metrics, labels from structures, confidence intervals and splits for contact and site prediction.
//!
//! Everything here works on plain arrays, and none of it knows how a prediction was made.
//!
//! ```
//! use coevo_eval::sites::Ranking;
//!
//! let ranking = Ranking::new([(&[0.9f32, 0.8, 0.3, 0.1][..], &[true, false, true, false][..])]);
//! assert_eq!(ranking.metrics().auroc, 0.75);
//! ```

pub mod bootstrap;
pub mod contacts;
pub mod sites;
pub mod split;
