//! Pictures, as SVG.

use anyhow::Result;
use ndarray::Array2;
use plotters::prelude::*;

/// Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
const COLOURS: [u32; 9] =
    [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0x999999, 0x7f3b08];

/// A named run of points.
pub type Series = (String, Vec<(f64, f64)>);

/// One pair of axes. They start from 0, or lower if a point does.
pub struct Panel<'a> {
    /// What is along x and y.
    pub axes: [&'a str; 2],
    /// Where the key goes.
    pub key: SeriesLabelPosition,
    /// Whether the points of a series are joined.
    pub lines: bool,
    /// What is drawn. A point with a NaN is not.
    pub series: Vec<Series>,
}

/// Panels side by side.
pub fn charts(panels: Vec<Panel>) -> Result<String> {
    let mut svg = String::new();
    let page = SVGBackend::with_string(&mut svg, (480 * panels.len() as u32, 400));
    let page = page.into_drawing_area();
    page.fill(&WHITE)?;
    for (area, mut panel) in page.split_evenly((1, panels.len())).into_iter().zip(panels) {
        for (_, points) in &mut panel.series {
            points.retain(|(x, y)| x.is_finite() && y.is_finite());
        }
        let span = |of: fn(&(f64, f64)) -> f64| {
            let values = panel.series.iter().flat_map(|(_, points)| points).map(of);
            values.clone().fold(0.0, f64::min)..values.fold(1e-6, f64::max) * 1.02
        };
        let mut chart = ChartBuilder::on(&area)
            .margin(12)
            .x_label_area_size(44)
            .y_label_area_size(60)
            .build_cartesian_2d(span(|point| point.0), span(|point| point.1))?;
        (chart.configure_mesh().disable_mesh().label_style(("sans-serif", 15)))
            .x_labels(6)
            .x_desc(panel.axes[0])
            .y_desc(panel.axes[1])
            .draw()?;
        for ((name, points), colour) in panel.series.into_iter().zip(COLOURS.iter().cycle()) {
            let [_, red, green, blue] = colour.to_be_bytes();
            let style = RGBColor(red, green, blue).filled().stroke_width(2);
            let drawn = match panel.lines {
                true => chart.draw_series(LineSeries::new(points, style))?,
                false => chart.draw_series(points.iter().map(|&at| Circle::new(at, 2, style)))?,
            };
            drawn.label(name).legend(move |(x, y)| Circle::new((x + 12, y), 4, style));
        }
        (chart.configure_series_labels().position(panel.key).label_font(("sans-serif", 15)))
            .background_style(WHITE.mix(0.8))
            .draw()?;
    }
    drop(page);
    Ok(svg)
}

/// Square maps of one size, side by side under their titles. A cell is blue from 0 to 1, orange
/// from 0 to −1, and grey if it is NaN.
pub fn maps(panels: &[(&'static str, Array2<f32>)]) -> String {
    const SHADES: i8 = 8;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='290' font-family='sans-serif' \
         font-size='13'><rect width='100%' height='100%' fill='#fff'/>\n",
        270 * panels.len()
    );
    for (place, (title, map)) in panels.iter().enumerate() {
        let (left, scale) = (270 * place + 5, 260.0 / map.nrows() as f32);
        svg += &format!(
            "<text x='{left}' y='16'>{title}</text>\
             <rect x='{left}' y='24' width='260' height='260' fill='none' stroke='#888'/>\
             <g transform='translate({left} 24) scale({scale})' shape-rendering='crispEdges'>\n"
        );
        // A path for each shade, with a stroke for each run of cells, keeps the file small.
        let shade = |x: f32| (x.clamp(-1.0, 1.0) * f32::from(SHADES)).round() as i8;
        let shades = map.mapv(|x| (!x.is_nan()).then(|| shade(x)));
        let mut paths = std::collections::BTreeMap::<_, String>::new();
        for (y, row) in shades.rows().into_iter().enumerate() {
            let mut x = 0;
            for run in row.to_vec().chunk_by(|a, b| a == b) {
                *paths.entry(run[0]).or_default() += &format!("M{x} {y}.5h{}", run.len());
                x += run.len();
            }
        }
        for (shade, path) in paths.into_iter().filter(|(shade, _)| *shade != Some(0)) {
            let colour = shade.map_or(0, |shade| COLOURS[usize::from(shade < 0)]);
            let opacity = shade.map_or(0.12, |shade| f32::from(shade.abs()) / f32::from(SHADES));
            svg += &format!("<path stroke='#{colour:06x}' opacity='{opacity}' d='{path}'/>\n");
        }
        svg += "</g>\n";
    }
    svg + "</svg>\n"
}
