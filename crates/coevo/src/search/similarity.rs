//! Whether two sequences are homologues, given a diagonal on which they may be.
//!
//! Sequences are codes here: a place in [`AMINO_ACIDS`], or [`UNKNOWN`].

use coevo_io::AMINO_ACIDS;

/// The code of every other letter.
const UNKNOWN: u8 = 20;

/// How far an alignment may stray from its diagonal.
pub const BAND: usize = 48;

/// The least share of identical pairs.
const IDENTITY: f64 = 0.3;

/// How often two unrelated sequences may pass. Clusters grow along chains of links, so this must
/// be far less than once in a set.
const CHANCE: f64 = 1e-6;

/// BLOSUM62 (Henikoff and Henikoff 1992).
#[rustfmt::skip]
const SCORES: [[i8; 21]; 21] = [
    [ 4, 0,-2,-1,-2, 0,-2,-1,-1,-1,-1,-2,-1,-1,-1, 1, 0, 0,-3,-2,-1],
    [ 0, 9,-3,-4,-2,-3,-3,-1,-3,-1,-1,-3,-3,-3,-3,-1,-1,-1,-2,-2,-1],
    [-2,-3, 6, 2,-3,-1,-1,-3,-1,-4,-3, 1,-1, 0,-2, 0,-1,-3,-4,-3,-1],
    [-1,-4, 2, 5,-3,-2, 0,-3, 1,-3,-2, 0,-1, 2, 0, 0,-1,-2,-3,-2,-1],
    [-2,-2,-3,-3, 6,-3,-1, 0,-3, 0, 0,-3,-4,-3,-3,-2,-2,-1, 1, 3,-1],
    [ 0,-3,-1,-2,-3, 6,-2,-4,-2,-4,-3, 0,-2,-2,-2, 0,-2,-3,-2,-3,-1],
    [-2,-3,-1, 0,-1,-2, 8,-3,-1,-3,-2, 1,-2, 0, 0,-1,-2,-3,-2, 2,-1],
    [-1,-1,-3,-3, 0,-4,-3, 4,-3, 2, 1,-3,-3,-3,-3,-2,-1, 3,-3,-1,-1],
    [-1,-3,-1, 1,-3,-2,-1,-3, 5,-2,-1, 0,-1, 1, 2, 0,-1,-2,-3,-2,-1],
    [-1,-1,-4,-3, 0,-4,-3, 2,-2, 4, 2,-3,-3,-2,-2,-2,-1, 1,-2,-1,-1],
    [-1,-1,-3,-2, 0,-3,-2, 1,-1, 2, 5,-2,-2, 0,-1,-1,-1, 1,-1,-1,-1],
    [-2,-3, 1, 0,-3, 0, 1,-3, 0,-3,-2, 6,-2, 0, 0, 1, 0,-3,-4,-2,-1],
    [-1,-3,-1,-1,-4,-2,-2,-3,-1,-3,-2,-2, 7,-1,-2,-1,-1,-2,-4,-3,-1],
    [-1,-3, 0, 2,-3,-2, 0,-3, 1,-2, 0, 0,-1, 5, 1, 0,-1,-2,-2,-1,-1],
    [-1,-3,-2, 0,-3,-2, 0,-3, 2,-2,-1, 0,-2, 1, 5,-1,-1,-3,-3,-2,-1],
    [ 1,-1, 0, 0,-2, 0,-1,-2, 0,-2,-1, 1,-1, 0,-1, 4, 1,-2,-3,-2,-1],
    [ 0,-1,-1,-1,-2,-2,-2,-1,-1,-1,-1, 0,-1,-1,-1, 1, 5, 0,-2,-2,-1],
    [ 0,-1,-3,-2,-1,-3,-3, 3,-2, 1, 1,-3,-2,-2,-3,-2, 0, 4,-3,-1,-1],
    [-3,-2,-4,-3, 1,-2,-2,-3,-3,-2,-1,-4,-4,-2,-3,-3,-2,-3,11, 2,-1],
    [-2,-2,-3,-2, 3,-3, 2,-1,-2,-1,-1,-2,-3,-1,-2,-2,-2,-1, 2, 7,-1],
    [-1,-1,-1,-1,-1,-1,-1,-1,-1,-1,-1,-1,-1,-1,-1,-1,-1,-1,-1,-1,-1],
];

/// The codes of a sequence.
pub fn encode(letters: &[u8]) -> Vec<u8> {
    let code = |letter: &u8| AMINO_ACIDS.iter().position(|acid| acid.eq_ignore_ascii_case(letter));
    letters.iter().map(|letter| code(letter).map_or(UNKNOWN, |code| code as u8)).collect()
}

/// Whether a stretch without gaps near the pair `a[i]`, `b[j]` is good enough to earn an alignment.
pub fn is_promising(a: &[u8], i: usize, b: &[u8], j: usize) -> bool {
    const REACH: usize = 48;
    let before = REACH.min(i).min(j);
    let (mut run, mut best) = (0, 0);
    for (&x, &y) in a[i - before..].iter().zip(&b[j - before..]).take(before + REACH + 8) {
        run = (run + i32::from(SCORES[usize::from(x)][usize::from(y)])).max(0);
        best = best.max(run);
    }
    chance(a, b, best.into(), (0.134, 0.3176)) <= 2e-3
}

/// How often sequences of these lengths reach `score` by chance, by Karlin and Altschul's formula.
/// K and λ are BLAST's for these scores, with or without gaps.
fn chance(a: &[u8], b: &[u8], score: f64, (k, lambda): (f64, f64)) -> f64 {
    k * a.len() as f64 * b.len() as f64 * (-lambda * score).exp()
}

/// Whether the best local alignment in which `a[i]` lies near `b[i + diagonal]` is beyond chance,
/// 30% identical, and at least half as long as the shorter sequence.
pub fn are_homologues(a: &[u8], b: &[u8], diagonal: isize) -> bool {
    // A cell holds an alignment's score, identical pairs and pairs in one number, most significant
    // first. One addition extends it, and no traceback is needed.
    const PAIR: i64 = 1;
    const IDENTICAL: i64 = 1 << 20;
    const POINT: i64 = 1 << 40;
    const OPEN: i64 = 12 * POINT;

    let mut above = vec![(0i64, 0i64); b.len() + 1];
    let mut best = 0;
    for (i, &x) in a.iter().enumerate() {
        let column = |offset: isize| (i as isize + diagonal + offset).clamp(0, b.len() as isize);
        let (start, end) = (column(-(BAND as isize)) as usize, column(BAND as isize) as usize);
        let (mut corner, mut across) = (above[start].0, 0);
        for (&y, (cell, down)) in b[start..end].iter().zip(&mut above[start + 1..]) {
            let score = i64::from(SCORES[usize::from(x)][usize::from(y)]);
            let paired = corner + score * POINT + i64::from(x == y) * IDENTICAL + PAIR;
            *down = (*down - POINT).max(*cell - OPEN);
            corner = std::mem::replace(cell, paired.max(*down).max(across).max(0));
            across = (across - POINT).max(*cell - OPEN);
            best = best.max(*cell);
        }
    }
    let [score, identical, pairs] =
        [best / POINT, best % POINT / IDENTICAL, best % IDENTICAL].map(|count| count as f64);
    chance(a, b, score, (0.041, 0.267)) <= CHANCE
        && identical >= IDENTITY * pairs
        && 2.0 * pairs >= a.len().min(b.len()) as f64
}
