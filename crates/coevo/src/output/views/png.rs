//! A drawing as a PNG file with a palette, <https://www.w3.org/TR/png-3>.

use std::io;

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use super::drawing::{Anchor, Colour, Drawing, PIXEL, Paint, SHADES};

const WEIGHT: FontWeight = FontWeight::Regular;
const HEIGHT: RasterHeight = RasterHeight::Size16;

/// The width of every letter, in pixels.
pub const LETTER: i32 = get_raster_width(WEIGHT, HEIGHT) as i32;

pub fn encode(drawing: &Drawing) -> io::Result<Vec<u8>> {
    let [width, height] = [drawing.width, drawing.height].map(|size| (size / PIXEL) as usize);
    let mut canvas = Canvas { width, height, pixels: vec![0; width * height] };
    drawing.rectangles.iter().for_each(|&(rectangle, paint)| canvas.fill(rectangle, paint));
    drawing.texts.iter().for_each(|(point, anchor, text)| canvas.write(*point, *anchor, text));

    const EIGHT_BIT_PALETTE: [u8; 5] = [8, 3, 0, 0, 0];
    let size = [width, height].map(|size| (size as u32).to_be_bytes());
    let header = [size.as_flattened(), &EIGHT_BIT_PALETTE].concat();
    let palette = (0..SHADES * Colour::ALL.len() as u8).flat_map(|index| Paint(index).rgb());
    let chunks = [
        (b"IHDR", header),
        (b"PLTE", palette.collect()),
        (b"IDAT", canvas.compress()?),
        (b"IEND", Vec::new()),
    ];
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (name, data) in chunks {
        let checked = [name, &data[..]].concat();
        file.extend((data.len() as u32).to_be_bytes());
        file.extend(&checked);
        file.extend(crc32fast::hash(&checked).to_be_bytes());
    }
    Ok(file)
}

/// Indices into the palette, row by row.
struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<u8>,
}

impl Canvas {
    /// Fills the nearest whole pixels, and at least one.
    fn fill(&mut self, [x, y, width, height]: [i32; 4], paint: Paint) {
        let span = |start: i32, size: i32, limit: usize| {
            let [from, to] = [start, start + size].map(|edge| (edge + PIXEL / 2).max(0) / PIXEL);
            limit.min(from as usize)..limit.min(to.max(from + 1) as usize)
        };
        let columns = span(x, width, self.width);
        for row in span(y, height, self.height) {
            self.pixels[row * self.width..][columns.clone()].fill(paint.0);
        }
    }

    /// Letters beyond ASCII become `?`.
    fn write(&mut self, [x, y]: [i32; 2], anchor: Anchor, text: &str) {
        let left = x / PIXEL - LETTER * text.chars().count() as i32 * anchor as i32 / 2;
        let top = y / PIXEL - HEIGHT.val() as i32 / 2;
        let raster = |letter| get_raster(letter, WEIGHT, HEIGHT);
        let glyphs = text.chars().filter_map(|letter| raster(letter).or_else(|| raster('?')));
        for (left, glyph) in (left..).step_by(LETTER as usize).zip(glyphs) {
            for (y, row) in (top..).zip(glyph.raster()) {
                for (x, &ink) in (left..).zip(*row).filter(|&(_, &ink)| ink > 0) {
                    if (x as usize) < self.width && (y as usize) < self.height {
                        let paint = Colour::Ink.at(f32::from(ink) / 200.0);
                        self.pixels[y as usize * self.width + x as usize] = paint.0;
                    }
                }
            }
        }
    }

    /// Each row goes in as its difference from the one above, which is nearly all zeros.
    fn compress(&self) -> io::Result<Vec<u8>> {
        const FILTER_UP: u8 = 2;
        let mut compressor = fdeflate::Compressor::new(Vec::new())?;
        let (blank, mut line) = (vec![0; self.width], vec![FILTER_UP; self.width + 1]);
        let rows = || self.pixels.chunks(self.width);
        for (row, above) in rows().zip([&blank[..]].into_iter().chain(rows())) {
            for ((difference, new), old) in line[1..].iter_mut().zip(row).zip(above) {
                *difference = new.wrapping_sub(*old);
            }
            compressor.write_data(&line)?;
        }
        compressor.finish()
    }
}
