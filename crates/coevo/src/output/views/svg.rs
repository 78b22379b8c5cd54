//! A drawing as an SVG file.

use std::io::{self, Write};

use minijinja::HtmlEscape;

use super::drawing::{Anchor, Colour, Drawing, PIXEL, Paint};

pub fn encode(drawing: &Drawing) -> io::Result<Vec<u8>> {
    let (mut file, Drawing { width, height, .. }) = (Vec::new(), drawing);
    let (across, down) = (width / PIXEL, height / PIXEL);
    writeln!(
        file,
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{across}" height="{down}" viewBox="0 0 {width} {height}">
<rect width="{width}" height="{height}" fill="#fff"/>"##
    )?;
    for run in drawing.rectangles.chunk_by(|a, b| a.1 == b.1) {
        write!(file, r#"<path fill="{}" d=""#, run[0].1.hex())?;
        for ([x, y, width, height], _) in run {
            write!(file, "M{x} {y}h{width}v{height}H{x}z")?;
        }
        writeln!(file, r#""/>"#)?;
    }
    let (ink, size) = (Paint::from(Colour::Ink).hex(), 12 * PIXEL);
    writeln!(
        file,
        r#"<g fill="{ink}" font-family="Helvetica, Arial, sans-serif" font-size="{size}">"#
    )?;
    for ([x, y], anchor, text) in &drawing.texts {
        let anchor = match anchor {
            Anchor::Start => "start",
            Anchor::Middle => "middle",
            Anchor::End => "end",
        };
        // XML has no way to write these.
        let text = text.replace(|c: char| c.is_control() || "\u{fffe}\u{ffff}".contains(c), "?");
        let (baseline, text) = (y + size / 3, HtmlEscape(&text));
        writeln!(file, r#"<text x="{x}" y="{baseline}" text-anchor="{anchor}">{text}</text>"#)?;
    }
    writeln!(file, "</g>\n</svg>")?;
    Ok(file)
}
