//! What the global attention attends to: Figures 4 and 5 of the CoGANPPIS paper.

use anyhow::{Context, Result};
use coevo_io::labels::Labelled;
use coevo_io::ranked;
use ndarray::Array2;
use plotters::chart::SeriesLabelPosition::{LowerLeft, UpperRight};

use super::{Experiment, alignments};
use crate::reproduce::estimates::{self, ratio};
use crate::reproduce::lab::{Lab, short};
use crate::reproduce::plot::{self, Panel};
use crate::reproduce::report::{Report, Row};

/// So many times a protein's length of its best pairs are judged, and their columns.
const TIMES: [usize; 3] = [5, 10, 20];
const COLUMNS: [&str; 5] =
    ["top 5N", "top 10N", "top 20N", "all pairs", "separation ≥ 24 in top 10N"];
/// The lower ends of the ranges of coupling score.
const SCORES: [f32; 7] = [f32::NEG_INFINITY, 0.0, 0.02, 0.05, 0.1, 0.2, 0.4];

pub const ANALYSIS: Experiment = Experiment {
    name: "attention",
    title: "Attention and couplings (CoGANPPIS, Figures 4 and 5)",
    parts: &[],
    networks: &["sites"],
    seconds: |pace, _| 10.0 + pace.without("sites-msa", pace.read(25_000.0) + 90.0),
    run,
};

/// A protein's couplings and attention.
struct Maps<'a> {
    known: &'a Labelled,
    couplings: Array2<f32>,
    attention: Array2<f32>,
    /// The modelled pairs by descending attention, summed over both directions, and by coupling.
    ranked: [Vec<(usize, usize)>; 2],
}

impl<'a> Maps<'a> {
    fn new(known: &'a Labelled, couplings: Array2<f32>, attention: Array2<f32>) -> Self {
        // Adding zero times the couplings leaves out the same pairs as they do.
        let both_ways = &attention + &attention.t() + &couplings * 0.0;
        let ranked = [&both_ways, &couplings].map(|map| ranked::pairs(map.view()).collect());
        Self { known, couplings, attention, ranked }
    }

    fn is_alike(&self, (i, j): (usize, usize)) -> bool {
        self.known.sites[i] == self.known.sites[j]
    }

    /// The best `times` × N pairs of a ranking.
    fn top(&self, ranking: usize, times: usize) -> &[(usize, usize)] {
        let pairs = &self.ranked[ranking];
        &pairs[..pairs.len().min(times.saturating_mul(self.known.sites.len()))]
    }

    /// The pairs whose coupling lies in a range of [`SCORES`].
    fn coupled(&self, range: usize) -> &[(usize, usize)] {
        let reach = |score: f32| self.ranked[1].partition_point(|&at| self.couplings[at] >= score);
        &self.ranked[1][SCORES.get(range + 1).map_or(0, |&next| reach(next))..reach(SCORES[range])]
    }

    /// The coupling of each pair among the best 20 N, and its attention as a multiple of 1/N.
    fn points(&self) -> Vec<(f64, f64)> {
        let evenly = 2.0 / self.known.sites.len() as f64;
        let attention = |i, j| f64::from(self.attention[[i, j]] + self.attention[[j, i]]) / evenly;
        self.top(1, 20)
            .iter()
            .map(|&(i, j)| (self.couplings[[i, j]].into(), attention(i, j)))
            .collect()
    }

    /// The best pairs of a ranking: 1 where their labels are alike, and −1 where not.
    fn picture(&self, ranking: usize, times: usize) -> Array2<f32> {
        let mut map = Array2::zeros(self.couplings.dim());
        for &(i, j) in self.top(ranking, times) {
            let value = if self.is_alike((i, j)) { 1.0 } else { -1.0 };
            (map[[i, j]], map[[j, i]]) = (value, value);
        }
        map
    }
}

/// How many of the pairs pass a test, and how many there are.
fn count(pairs: &[(usize, usize)], test: impl Fn((usize, usize)) -> bool) -> [f64; 2] {
    [pairs.iter().filter(|&&pair| test(pair)).count() as f64, pairs.len() as f64]
}

fn rows(proteins: &[Maps]) -> [Row; 2] {
    let share =
        |each: &dyn Fn(&Maps) -> [f64; 2]| ratio(&Vec::from_iter(proteins.iter().map(each)));
    let [attention, couplings] = [0, 1].map(|ranking| {
        let alike = |times| share(&|p| count(p.top(ranking, times), |pair| p.is_alike(pair)));
        let distant = share(&|p| count(p.top(ranking, 10), |(i, j)| j - i >= 24));
        let figures = TIMES.into_iter().chain([usize::MAX]).map(alike).chain([distant]);
        Row::of("Proteins", proteins.len()).estimates(COLUMNS, figures)
    });
    let correlation = estimates::pearson(&Vec::from_iter(proteins.iter().map(Maps::points)));
    [
        attention.with("Ranked by", "attention").estimates(["Correlation"], [correlation]),
        couplings.with("Ranked by", "coupling"),
    ]
}

fn pictures(proteins: &[Maps], model: &str, report: &mut Report) -> Result<()> {
    let mut by_length = Vec::from_iter(proteins);
    by_length.sort_by_key(|protein| protein.known.sites.len());
    let example = by_length.get(proteins.len() / 2).context("no protein has an alignment")?;
    let id = &example.known.protein.id;

    let alike = (0..SCORES.len()).map(|range| {
        let mut sums = [0.0; 3];
        for protein in proteins {
            let pairs = protein.coupled(range);
            let [alike, all] = count(pairs, |pair| protein.is_alike(pair));
            let scores: f64 = pairs.iter().map(|&pair| f64::from(protein.couplings[pair])).sum();
            sums = [sums[0] + scores, sums[1] + alike, sums[2] + all];
        }
        (sums[0] / sums[2], sums[1] / sums[2])
    });
    let alike = Vec::from_iter(alike);
    let unlike = alike.iter().map(|&(score, share)| (score, 1.0 - share)).collect();
    let series = vec![("same label".into(), alike), ("different labels".into(), unlike)];
    let scatter = vec![("a pair".into(), example.points())];
    let picture = plot::charts(vec![
        Panel { axes: ["Coupling score", "Share of pairs"], key: LowerLeft, lines: true, series },
        Panel {
            axes: ["Coupling score", "Attention × N"],
            key: UpperRight,
            lines: false,
            series: scatter,
        },
    ])?;
    let caption =
        format!("Labels by coupling in all proteins, and attention in {id}, with {model}.");
    report.picture(&format!("attention {model}"), &caption, picture);

    for times in TIMES {
        let maps =
            [("Attention", example.picture(0, times)), ("Couplings", example.picture(1, times))];
        let caption =
            format!("The best {times}N pairs of {id}, with {model}. Orange ones differ in label.");
        report.picture(&format!("attention {model} {times}n"), &caption, plot::maps(&maps));
    }
    Ok(())
}

fn run(lab: &Lab, _: &[&str], report: &mut Report) {
    let mut all = Vec::new();
    for model in lab.models() {
        all.extend(lab.compute(Row::of("Model", short(model)), || {
            let (aligned, predictions) = alignments::predict_sites(lab, model)?;
            let proteins = aligned.iter().map(|one| {
                let read = |file| predictions.matrix(&one.known.protein.sequence, file);
                Ok(Maps::new(&one.known, read("couplings.npy")?, read("attention.npy")?))
            });
            let proteins = proteins.collect::<Result<Vec<_>>>()?;
            pictures(&proteins, short(model), report)?;
            Ok(rows(&proteins))
        }));
    }
    report.text(
        "The share of a protein's best pairs whose residues have the same label, where N is its \
         length; and the share that is far apart in the sequence. The correlation is that of \
         attention with coupling, over the 20N most coupled pairs. The paper finds it positive, \
         and attention's pairs more often alike and more often distant. It shows this for Q2T3W4 \
         and 2fcw_B, which have no alignment here. These rows pool the proteins of `sites/msa` \
         that the weights have not seen, and the pictures show the one of median length.",
    );
    report.table(
        &["Model", "Ranked by", "Proteins"],
        &[&COLUMNS[..], &["Correlation"]].concat(),
        &all,
    );
}

#[cfg(test)]
mod tests {
    use coevo_io::Protein;
    use ndarray::array;

    use super::*;

    #[test]
    fn both_rankings_hold_the_modelled_pairs() {
        let known = Labelled { protein: Protein::new("", "AAA"), sites: vec![true, true, false] };
        let couplings = array![[0.0, 0.3, -0.1], [0.3, 0.0, f32::NAN], [-0.1, f32::NAN, 0.0]];
        let attention = array![[0.5, 0.3, 0.2], [0.0, 0.0, 1.0], [0.2, 0.8, 0.0]];
        let maps = Maps::new(&known, couplings, attention);
        assert_eq!(maps.ranked, [[(0, 2), (0, 1)], [(0, 1), (0, 2)]]);
        assert_eq!([0, 1, 5].map(|range| maps.coupled(range)), [&[(0, 2)][..], &[], &[(0, 1)]]);
        assert_eq!(count(maps.top(0, usize::MAX), |pair| maps.is_alike(pair)), [1.0, 2.0]);
    }
}
