//! The figure: contact maps over tracks along the sequence, as the report first shows them.

use super::data::{Data, Map};
use super::drawing::Anchor::{End, Middle, Start};
use super::drawing::{Colour, Drawing, PIXEL};
use super::png::LETTER;

/// The side of a map, and the margins around it.
const SIDE: i32 = 640 * PIXEL;
const LEFT: i32 = 84 * PIXEL;
const RIGHT: i32 = 24 * PIXEL;
/// The height of a line of text, and that of a track.
const LINE: i32 = 22 * PIXEL;
const TRACK: i32 = 44 * PIXEL;
const GAP: i32 = 6 * PIXEL;

/// Draws a panel for contacts within the chain, and one beside it for a homodimer.
pub fn draw(id: &str, data: &Data) -> Drawing {
    let within: Vec<_> =
        [&data.couplings, &data.contacts, &data.interchain].into_iter().flatten().collect();
    let within = within.first().map(|&upper| [upper, within.get(1).unwrap_or(&upper)]);
    let dimer = data.homodimer.as_ref().map(|map| [map; 2]);
    let panels =
        if within.and(dimer).is_some() { vec![within, dimer] } else { vec![within.or(dimer)] };

    let mut drawing = Drawing::default();
    let shown: String = id.chars().take(64).collect();
    let more = if shown.len() < id.len() { "..." } else { "" };
    drawing.write([LEFT, LINE], Start, format!("{shown}{more}, {} residues", data.numbers.len()));
    for maps in panels {
        let left = drawing.width + LEFT;
        let mut panel = Panel { drawing: &mut drawing, data, left, y: 2 * LINE, keys: Vec::new() };
        maps.into_iter().for_each(|maps| panel.map(maps));
        panel.axis();
        panel.tracks();
        panel.legend();
        drawing.height = panel.y.max(drawing.height);
        drawing.width = left + SIDE + RIGHT;
    }
    drawing
}

/// One column of the figure, which is drawn from the top down.
struct Panel<'a> {
    drawing: &'a mut Drawing,
    data: &'a Data<'a>,
    left: i32,
    y: i32,
    keys: Vec<(Colour, &'static str)>,
}

impl Panel<'_> {
    /// How far along an axis a residue starts.
    fn start(&self, index: usize) -> i32 {
        (index as i64 * i64::from(SIDE) / self.data.numbers.len() as i64) as i32
    }

    /// The residues with round numbers, and the middle of each.
    fn ticks(&self) -> Vec<(usize, i32)> {
        let numbers = &self.data.numbers;
        let mut steps = (0..).flat_map(|power| [1, 2, 5].map(|digit| digit * 10i64.pow(power)));
        let step = steps.find(|step| step * 10 >= numbers.len() as i64).unwrap_or(1);
        let round = (0..numbers.len()).filter(|&index| numbers[index] % step == 0);
        round.map(|index| (index, self.start(index).midpoint(self.start(index + 1)))).collect()
    }

    /// A line across the map, and the same one down it.
    fn rule(&mut self, at: i32, colour: Colour, strength: f32) {
        self.drawing.fill([self.left + at, self.y, PIXEL, SIDE], colour.at(strength));
        self.drawing.fill([self.left, self.y + at, SIDE + PIXEL, PIXEL], colour.at(strength));
    }

    /// The square of a pair, with `share` of a residue's width, but never too small to see.
    fn square(&self, row: usize, column: usize, share: f32) -> [i32; 4] {
        let cell = self.start(1) + 1;
        let size = ((cell as f32 * share) as i32).max(2 * PIXEL);
        let [x, y] = [column, row].map(|index| self.start(index) + (cell - size) / 2);
        [self.left + x, self.y + y, size, size]
    }

    fn map(&mut self, [upper, lower]: [&Map; 2]) {
        for (index, middle) in self.ticks() {
            self.rule(middle, Colour::Truth, 0.4);
            self.drawing.write([self.left - GAP, self.y + middle], End, self.data.numbers[index]);
        }
        let truth = self.data.truth_for(upper);
        for &(i, j) in truth.unwrap_or_default() {
            for square in [self.square(i, j, 1.0), self.square(j, i, 1.0)] {
                self.drawing.fill(square, Colour::Truth);
            }
        }
        let share = if truth.is_some() { 0.75 } else { 1.0 };
        for (map, is_upper) in [(upper, true), (lower, false)] {
            let colour = Colour::named(map.kind);
            // Faint squares would only punch holes in the truth.
            let faintest = if truth.is_some() { 0.15 } else { 0.04 };
            for &(i, j, value) in map.pairs.iter().rev().filter(|p| map.strength(p.2) >= faintest) {
                let square =
                    if is_upper { self.square(i, j, share) } else { self.square(j, i, share) };
                self.drawing.fill(square, colour.at(map.strength(value)));
            }
            self.keys.push((colour, map.kind));
        }
        self.keys.dedup();
        self.keys.extend(truth.map(|_| (Colour::Truth, "in the structure")));
        for (_, first) in self.data.chains.iter().skip(1) {
            self.rule(self.start(*first), Colour::Ink, 1.0);
        }
        [0, SIDE].into_iter().for_each(|edge| self.rule(edge, Colour::Bar, 1.0));
        self.y += SIDE;
    }

    fn axis(&mut self) {
        for (index, middle) in self.ticks() {
            let point = [self.left + middle, self.y + LINE * 2 / 3];
            self.drawing.write(point, Middle, self.data.numbers[index]);
        }
        self.y += LINE + GAP;
    }

    fn tracks(&mut self) {
        if let Some(sites) = &self.data.sites {
            let threshold = self.data.threshold.unwrap_or_default();
            let line = self.y + (TRACK as f32 * (1.0 - threshold)) as i32;
            let colour = |i: usize| if sites.called[i] { Colour::Site } else { Colour::Bar };
            self.bars("site", 1.0, |i| (sites.probability[i], colour(i)));
            self.drawing.fill([self.left, line, SIDE, PIXEL / 2], Colour::Ink.at(0.6));
            self.keys.push((Colour::Site, "site"));
            sites.secondary.iter().for_each(|states| self.secondary(states.as_bytes()));
            if let Some(rsa) = &sites.rsa {
                self.bars("exposure", 1.0, |i| (rsa[i], Colour::Bar));
            }
        }
        if let Some(depth) = self.data.depth {
            let depth = |i: usize| f64::from(depth.get(i).copied().flatten().unwrap_or_default());
            let deepest = (0..self.data.numbers.len()).map(depth).fold(1.0, f64::max);
            self.bars("depth", deepest, |i| (depth(i), Colour::Bar));
        }
    }

    /// A bar for each residue, or for the highest of those that share a pixel.
    fn bars(&mut self, name: &str, top: f64, bar: impl Fn(usize) -> (f64, Colour)) {
        let length = self.data.numbers.len();
        let together = length.div_ceil((SIDE / PIXEL) as usize);
        let highest = |first: usize| {
            let end = length.min(first + together);
            let (value, colour) = (first..end).map(&bar).max_by(|a, b| a.0.total_cmp(&b.0))?;
            let height = ((value / top).min(1.0) * f64::from(TRACK)) as i32;
            let (x, width) = (self.start(first), self.start(end) - self.start(first));
            (value > 0.0)
                .then_some(([self.left + x, self.y + TRACK - height, width, height], colour))
        };
        let mut bars: Vec<_> = (0..length).step_by(together).filter_map(highest).collect();
        // Bars of one colour become one shape in SVG, without seams.
        bars.sort_by_key(|&(_, colour)| colour as u8);
        bars.into_iter().for_each(|(rectangle, colour)| self.drawing.fill(rectangle, colour));
        self.drawing.write([self.left - GAP, self.y + TRACK / 3], End, name);
        self.drawing.write([self.left - GAP, self.y + TRACK * 3 / 4], End, format!("0-{top:.0}"));
        self.y += TRACK + 2 * GAP;
    }

    fn secondary(&mut self, states: &[u8]) {
        const HEIGHT: i32 = 14 * PIXEL;
        let colour = |state: &u8| match state {
            b'H' | b'G' | b'I' => Some(Colour::Helix),
            b'E' | b'B' => Some(Colour::Strand),
            _ => None,
        };
        self.drawing.fill([self.left, self.y + HEIGHT / 2, SIDE, PIXEL], Colour::Bar);
        let mut first = 0;
        for run in states.chunk_by(|a, b| colour(a) == colour(b)) {
            let (x, end) = (self.start(first), self.start(first + run.len()));
            if let Some(colour) = colour(&run[0]) {
                self.drawing.fill([self.left + x, self.y, end - x, HEIGHT], colour);
            }
            first += run.len();
        }
        self.drawing.write([self.left - GAP, self.y + HEIGHT / 2], End, "structure");
        self.keys.extend([(Colour::Helix, "helix"), (Colour::Strand, "strand")]);
        self.y += HEIGHT + 2 * GAP;
    }

    fn legend(&mut self) {
        let (mut x, middle) = (self.left, self.y + LINE / 2);
        for &(colour, name) in &self.keys {
            self.drawing.fill([x, middle - GAP, 2 * GAP, 2 * GAP], colour);
            self.drawing.write([x + 3 * GAP, middle], Start, name);
            x += 6 * GAP + name.len() as i32 * LETTER * PIXEL;
        }
        self.y += LINE + 2 * GAP;
    }
}
