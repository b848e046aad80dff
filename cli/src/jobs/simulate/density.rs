//! The map of the projected density.

use nearkin::formats::AXES;

use crate::output::counted;
use crate::output::plot::{Axis, Map, Marks, Panel};

/// This share of the particles at each end of an axis does not count for the view, so that escapers do not empty it.
const OUTLIERS: f64 = 0.02;
/// The view is this many times as wide as the rest.
const MARGIN: f64 = 1.3;
/// The view is along z, unless the system is this many times thinner along another axis.
const THIN: f64 = 10.0;
/// The fewest and the most cells along a side.
const SIDES: [usize; 2] = [40, 180];
/// The colors start at this share of a typical particle in a cell.
const FAINTEST: f64 = 0.1;
/// They end below this share of the cells, so that one heavy body does not dim the rest.
const SATURATED: f64 = 1e-3;

fn ranked(values: &mut [f64], rank: usize) -> f64 {
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// The middle and the half width of the bulk.
fn extent(positions: &[[f64; 3]], axis: usize) -> (f64, f64) {
    let mut values: Vec<f64> = positions.iter().map(|position| position[axis]).collect();
    let Some(last) = values.len().checked_sub(1) else { return (0.0, 0.0) };
    let skipped = (OUTLIERS * values.len() as f64) as usize;
    let [low, high] = [skipped, last - skipped].map(|rank| ranked(&mut values, rank));
    (low.midpoint(high), high / 2.0 - low / 2.0)
}

/// Shows the mass for each area, or the particles if most of them are tracers.
pub fn panel(title: String, time: &str, positions: &[[f64; 3]], masses: &[f64]) -> Panel {
    let extents = [0, 1, 2].map(|axis| extent(positions, axis));
    let thinner = usize::from(extents[1].1 <= extents[0].1);
    let axes = if extents[thinner].1 * THIN < extents[2].1 { [1 - thinner, 2] } else { [0, 1] };
    let [(x, across), (y, up)] = axes.map(|axis| extents[axis]);
    // The view must be wider than the rounding of its middle.
    let half = if across.max(up) > 1e-290 { MARGIN * across.max(up) } else { 1.0 };
    let half = half.max(1e-12 * x.abs().max(y.abs())).min(f64::MAX);

    let typical =
        (!masses.is_empty()).then(|| ranked(&mut masses.to_vec(), masses.len() / 2)).filter(|&mass| mass > 0.0);
    let side = (positions.len().isqrt() * 3 / 2).clamp(SIDES[0], SIDES[1]);
    let (mut sums, mut outside) = (vec![0.0; side * side], 0);
    for (position, mass) in positions.iter().zip(masses) {
        let point = [(position[axes[0]] - x) / half, (position[axes[1]] - y) / half];
        if point.iter().all(|along| along.abs() <= 1.0) {
            deposit(&mut sums, side, point, typical.map_or(1.0, |typical| mass / typical));
        } else {
            outside += 1;
        }
    }

    // As logarithms, these overflow in no units.
    let unit = typical.unwrap_or(1.0).log10() - 2.0 * (half.log10() + (2.0 / side as f64).log10());
    let densest = ranked(&mut sums.clone(), ((1.0 - SATURATED) * sums.len() as f64) as usize).clamp(1.0, f64::MAX);
    let name = format!("log₁₀ of {} per area", if typical.is_some() { "mass" } else { "particles" });
    let colors = Axis::new(name, unit + FAINTEST.log10(), unit + densest.log10());
    let outside = if outside > 0 { format!(", {outside} out of view") } else { String::new() };
    Panel {
        title,
        caption: format!("{} at t = {time}{outside}", counted(positions.len(), "particle")),
        x: Axis::new(AXES[axes[0]], x - half, x + half),
        y: Axis::new(AXES[axes[1]], y - half, y + half),
        marks: Marks::Map(Map { side, values: sums.iter().map(|sum| unit + sum.log10()).collect(), colors }),
    }
}

/// Shares a weight among the four cells around a point between -1 and 1 (cloud in cell).
fn deposit(sums: &mut [f64], side: usize, point: [f64; 2], weight: f64) {
    let [columns, rows] = point.map(|along| {
        let at = ((along + 1.0) / 2.0 * side as f64 - 0.5).clamp(0.0, (side - 1) as f64);
        [(at as usize, 1.0 - at.fract()), (at.ceil() as usize, at.fract())]
    });
    for (row, of_row) in rows {
        for (column, of_column) in columns {
            sums[row * side + column] += weight.min(f64::MAX) * of_row * of_column;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sheet_is_seen_from_its_face_and_keeps_its_mass_despite_an_escaper() {
        let sheet = (0..121).map(|i| [f64::from(i % 11), 7.0, f64::from(i / 11)]);
        let positions: Vec<_> = sheet.chain([[1e30, 1e30, 0.0]]).collect();
        let Panel { caption, marks: Marks::Map(map), .. } = panel(String::new(), "0", &positions, &[0.5; 122]) else {
            panic!("no map")
        };
        assert_eq!(caption, "122 particles at t = 0, 1 out of view");
        let area = (10.0 * MARGIN / map.side as f64).powi(2);
        let masses: Vec<f64> = map.values.iter().map(|&value| 10_f64.powf(value) * area).collect();
        assert!((masses.iter().sum::<f64>() - 60.5).abs() < 1e-9);
        assert!(masses.iter().all(|&mass| mass < 0.51), "particles lie on each other");
    }
}
