//! Splits that keep each cluster of related proteins on one side.
//!
//! A cluster's side depends only on its name and the seed. Adding, removing or reordering
//! proteins therefore never moves another protein from validation into training.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

/// A cluster's place in [0, 1), spread evenly.
fn place(cluster: &str, seed: u64) -> f64 {
    // The standard library's hashers may change between releases; this generator may not.
    let mix = |state| Xoshiro256PlusPlus::seed_from_u64(state).next_u64();
    let hash = cluster.bytes().fold(mix(seed), |state, byte| mix(state ^ u64::from(byte)));
    (hash >> 11) as f64 / (1u64 << 53) as f64
}

/// Whether a cluster is among the `share` of all clusters that are held out.
pub fn is_validation(cluster: &str, share: f64, seed: u64) -> bool {
    place(cluster, seed) < share
}

/// Which of `folds` folds of a cross-validation a cluster belongs to.
pub fn fold(cluster: &str, folds: usize, seed: u64) -> usize {
    (place(cluster, seed) * folds as f64) as usize
}

/// Splits `items` into training and validation, in that order, holding out about `share` of the
/// clusters. With few clusters, either side may be empty.
pub fn by_cluster<T>(
    items: impl IntoIterator<Item = T>,
    cluster: impl Fn(&T) -> &str,
    share: f64,
    seed: u64,
) -> (Vec<T>, Vec<T>) {
    items.into_iter().partition(|item| !is_validation(cluster(item), share, seed))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held_out(count: usize, seed: u64) -> Vec<String> {
        by_cluster((0..count).map(|i| format!("cluster{i}")), |name| name, 0.1, seed).1
    }

    #[test]
    fn the_share_is_met_and_the_seed_matters() {
        assert!((160..240).contains(&held_out(2000, 1).len()));
        assert_ne!(held_out(2000, 1), held_out(2000, 2));
    }

    #[test]
    fn more_data_moves_no_cluster() {
        assert!(held_out(2000, 1).starts_with(&held_out(500, 1)));
    }

    #[test]
    fn folds_are_even() {
        let mut sizes = [0; 5];
        (0..2000).for_each(|i| sizes[fold(&i.to_string(), 5, 0)] += 1);
        assert!(sizes.iter().all(|size| (340..460).contains(size)), "{sizes:?}");
    }
}
