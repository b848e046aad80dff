//! The picture of a g(r).

use std::ops::Range;
use std::path::Path;

use super::curve::Curve;
use crate::output::plot::{Axis, Marks, Panel, file_name};
use crate::output::{counted, rounded};

/// Bins are merged until there are no more than this.
const MOST_POINTS: usize = 1000;

pub fn panel(input: &Path, frames: u64, species: Option<[&str; 2]>, curve: &Curve) -> Panel {
    let (bins, step) = (curve.g.len(), curve.g.len().div_ceil(MOST_POINTS));
    let middle = |bins: &Range<usize>| curve.edges[bins.start].midpoint(curve.edges[bins.end]);
    let points: Vec<_> = curve.merged(MOST_POINTS).map(|bins| [middle(&bins), curve.g_over(bins)]).collect();
    let highest = points.iter().map(|point| point[1]).fold(1.0, f64::max);

    let pairs = species.map(|[center, other]| format!("{other} around {center} in ")).unwrap_or_default();
    let merged = if step > 1 { format!(", {step} to a point") } else { String::new() };
    let peak = curve.first_peak_and_minimum().0.map(|bin| format!("; first peak at r = {}", rounded(curve.r[bin])));
    let (frames, peak) = (counted(frames as usize, "frame"), peak.unwrap_or_default());
    Panel {
        title: format!("Radial distribution of {pairs}{}", file_name(input)),
        caption: format!("{frames}, {}{merged}{peak}", counted(bins, "bin")),
        x: Axis::new("r", 0.0, curve.edges[bins]),
        y: Axis::new("g(r)", 0.0, 1.08 * highest),
        marks: Marks::Curve { points, level: 1.0 },
    }
}
