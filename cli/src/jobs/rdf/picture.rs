//! The picture of a g(r).

use std::path::Path;

use super::curve::Curve;
use crate::output::plot::axis::Axis;
use crate::output::plot::file_name;
use crate::output::plot::panel::{Marks, Panel};
use crate::output::summary::{counted, rounded};

/// Bins are merged until there are no more than this.
const MOST_POINTS: usize = 1000;

pub fn panel(input: &Path, frames: u64, species: Option<[&str; 2]>, curve: &Curve) -> Panel {
    let bins = curve.g.len();
    let step = bins.div_ceil(MOST_POINTS);
    let point = |start: usize| {
        let end = bins.min(start + step);
        [curve.edges[start].midpoint(curve.edges[end]), curve.g_over(start..end)]
    };
    let points: Vec<_> = (0..bins).step_by(step).map(point).collect();
    let highest = points.iter().map(|point| point[1]).fold(1.0, f64::max);

    let pairs = species.map(|[center, other]| format!("{other} around {center} in ")).unwrap_or_default();
    let merged = if step > 1 { format!(", {step} to a point") } else { String::new() };
    let peak = curve.first_peak_and_minimum().0.map(|bin| format!("; first peak at r = {}", rounded(curve.r[bin])));
    Panel {
        title: format!("Radial distribution of {pairs}{}", file_name(input)),
        caption: format!(
            "{}, {}{merged}{}",
            counted(frames as usize, "frame"),
            counted(bins, "bin"),
            peak.unwrap_or_default()
        ),
        x: Axis::new("r", 0.0, curve.edges[bins]),
        y: Axis::new("g(r)", 0.0, 1.08 * highest),
        marks: Marks::Curve { points, level: 1.0 },
    }
}
