//! Grouping a set of sequences into families.
//!
//! Four sieves, each dearer and finer than the last, find the related pairs: a shared seed in a
//! reduced alphabet, like residues on its flanks, a good stretch without gaps, and an alignment.

use std::collections::HashMap;

use rayon::prelude::*;

use super::similarity::{BAND, are_homologues, encode, is_promising};

/// The class of each amino acid, of `AST C DEN FWY G H ILMV KQR P`.
const CLASSES: [u8; 20] = [0, 1, 2, 2, 3, 4, 5, 6, 7, 6, 6, 2, 8, 7, 7, 0, 0, 6, 3, 3];
const CLASS_COUNT: usize = 9;

/// The places of a seed's residues. Spaced seeds overlap less than words do, and so find more.
const SHAPES: [[usize; 5]; 2] = [[0, 1, 3, 4, 7], [0, 1, 2, 5, 9]];

/// Of the sixteen residues on a seed's flanks, how many must be of the same class.
const LIKE_FLANKS: u32 = 7;

/// The most alignments for one pair and shape. Repeats have many promising diagonals.
const ATTEMPTS: usize = 2;

/// Where a seed occurs.
#[derive(Clone, Copy)]
struct Place {
    sequence: u32,
    at: u32,
    /// The classes of the eight residues on either side, four bits each.
    flanks: u64,
}

/// For each sequence the number of its cluster, counted from 0 in order of appearance.
///
/// Two sequences share a cluster if they are equal, or 30% identical over half of the shorter and
/// more alike than chance would make them, or are joined by a chain of such pairs.
pub fn clusters(sequences: &[&[u8]]) -> Vec<usize> {
    let codes: Vec<_> = sequences.iter().map(|letters| encode(untagged(letters))).collect();
    let mut first = HashMap::new();
    // Each sequence points to an earlier one of its cluster, or to itself.
    let mut parents: Vec<_> =
        (0..).zip(&codes).map(|(n, c)| *first.entry(c).or_insert(n)).collect();
    let distinct: Vec<_> = (0..codes.len()).filter(|&n| parents[n] == n).collect();
    for shape in &SHAPES {
        let mut index = vec![Vec::new(); CLASS_COUNT.pow(shape.len() as u32)];
        for chunk in distinct.chunks(64) {
            for &n in chunk {
                seeds(n, &codes[n], shape).for_each(|(seed, place)| index[seed].push(place));
            }
            let links = chunk.par_iter().map(|&n| related(n, &codes, shape, &index, &parents));
            for (&n, others) in chunk.iter().zip(links.collect::<Vec<_>>()) {
                for other in others {
                    let [a, b] = [n, other].map(|member| root(&parents, member));
                    parents[a.max(b)] = a.min(b);
                }
            }
            (0..parents.len()).for_each(|n| parents[n] = parents[parents[n]]);
        }
    }
    let mut numbers = HashMap::new();
    let number = |root| {
        let next = numbers.len();
        *numbers.entry(root).or_insert(next)
    };
    parents.into_iter().map(number).collect()
}

/// A sequence without a histidine tag at either end, or the linker beside it, which is as alike
/// in unrelated proteins as a family's residues are.
fn untagged(mut letters: &[u8]) -> &[u8] {
    const TAG: &[u8] = b"HHHHHH";
    const NEAR_END: usize = 15;
    const WITH_LINKER: usize = 20;
    let is_tag = |stretch: &[u8]| stretch.eq_ignore_ascii_case(TAG);
    if letters.len() < 2 * (NEAR_END + WITH_LINKER) {
        return letters;
    }
    if let Some(at) = letters.windows(TAG.len()).take(NEAR_END).position(is_tag) {
        letters = &letters[at + WITH_LINKER..];
    }
    if let Some(at) = letters.windows(TAG.len()).rev().take(NEAR_END).position(is_tag) {
        letters = &letters[..letters.len() - at - WITH_LINKER];
    }
    letters
}

fn root(parents: &[usize], mut member: usize) -> usize {
    while parents[member] != member {
        member = parents[member];
    }
    member
}

/// The seeds of sequence `n`, without those of simple repeats.
fn seeds(n: usize, codes: &[u8], shape: &[usize]) -> impl Iterator<Item = (usize, Place)> {
    let class = |at: usize| CLASSES.get(usize::from(*codes.get(at)?)).copied();
    (0..codes.len()).filter_map(move |at| {
        let (mut seed, mut seen) = (0, 0u32);
        for offset in shape {
            seed = seed * CLASS_COUNT + usize::from(class(at + offset)?);
            seen |= 1 << codes[at + offset];
        }
        let end = at + shape.last()?;
        let around = (1..=8).flat_map(|step| [at.wrapping_sub(step), end + step]);
        let flanks = around.fold(0, |bits, at| bits << 4 | class(at).map_or(15, u64::from));
        (seen.count_ones() > 2)
            .then_some((seed, Place { sequence: n as u32, at: at as u32, flanks }))
    })
}

fn like_flanks(a: Place, b: Place) -> u32 {
    let differ = a.flanks ^ b.flanks;
    let differ = differ | differ >> 2;
    (!(differ | differ >> 1) & 0x1111_1111_1111_1111).count_ones()
}

/// The clusters so far that hold sequence `n`, or a homologue that comes before it.
fn related(
    n: usize,
    codes: &[Vec<u8>],
    shape: &[usize],
    index: &[Vec<Place>],
    roots: &[usize],
) -> Vec<usize> {
    let (mut found, mut tried) = (vec![roots[n]], HashMap::<usize, Vec<isize>>::new());
    for (seed, own) in seeds(n, &codes[n], shape) {
        let earlier = index[seed].iter().take_while(|place| place.sequence < own.sequence);
        for place in earlier.filter(|&&place| like_flanks(own, place) >= LIKE_FLANKS) {
            let (other, i, j) = (place.sequence as usize, own.at as usize, place.at as usize);
            let (a, b, diagonal) = (&codes[n], &codes[other], j as isize - i as isize);
            let is_new = |known: &Vec<isize>| {
                known.len() < ATTEMPTS && known.iter().all(|d| d.abs_diff(diagonal) > BAND / 2)
            };
            if found.contains(&roots[other]) || !tried.get(&other).is_none_or(is_new) {
                continue;
            }
            if is_promising(a, i, b, j) {
                tried.entry(other).or_default().push(diagonal);
                found.extend(are_homologues(a, b, diagonal).then_some(roots[other]));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use coevo_io::AMINO_ACIDS;
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn relatives_fragments_and_copies_are_joined_and_strangers_are_not() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut acid = || AMINO_ACIDS[random.random_range(0..20)];
        let mut sequences = Vec::new();
        for _ in 0..40 {
            let founder: Vec<u8> = (0..200).map(|_| acid()).collect();
            // Half of the residues are replaced, and a loop is lost.
            let mut relative: Vec<u8> =
                (0..200).map(|at| if acid() < b'M' { acid() } else { founder[at] }).collect();
            relative.drain(90..100);
            let tagged = [b"MGSSHHHHHHSSGLVPRGSH", &founder[120..]].concat();
            sequences.extend([founder, relative, tagged]);
        }
        sequences.extend([&b"MKV"[..], b"", b"mkv"].map(<[u8]>::to_vec));
        let found = clusters(&sequences.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let expected: Vec<_> = (0..120).map(|n| n / 3).chain([40, 41, 40]).collect();
        assert_eq!(found, expected);
    }
}
