//! `ITEM: BOX BOUNDS` in its three forms.

use std::array::from_fn;

use super::items::line_of;
use crate::error::{Cause, Result, bail, ensure, quoted};
use crate::frame::{AXES, Cell, CellDoubt, Frame};
use crate::text::{Lines, Location, finite_number};

pub struct Bounds {
    /// The corner at which the vectors start.
    origin: [f64; 3],
    vectors: [[f64; 3]; 3],
    /// Old dumps do not say which axes are periodic.
    flags: Option<[bool; 3]>,
}

impl Bounds {
    /// Reads the three lines below the item at `location`, whose `words` name the form and give the boundary flags.
    pub fn read(words: &[&str], location: Location, lines: &mut Lines) -> Result<Self> {
        let (form, flags, width, holds): (fn(_) -> _, _, _, _) = match words {
            ["abc", "origin", flags @ ..] => (general, flags, 4, "a cell vector and a coordinate of the origin"),
            ["xy", "xz", "yz", flags @ ..] => (restricted, flags, 3, "the low bound, the high bound and a tilt"),
            flags => (restricted, flags, 2, "the low and the high bound"),
        };
        let flags = match flags.iter().map(|flag| is_periodic(flag)).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[]) => None,
            Some(&[a, b, c]) => Some([a, b, c]),
            _ => bail!(
                location,
                "the boundaries are {}, but each axis needs pp, or two of f, s and m, as in pp pp fs",
                quoted(&flags.join(" "))
            ),
        };
        let mut rows = [[0.0; 4]; 3];
        for row in &mut rows {
            let line = line_of(lines, "BOX BOUNDS")?;
            let values: Option<Vec<f64>> = line.text.split_whitespace().map(finite_number).collect();
            let Some(values) = values.filter(|values| values.len() == width) else {
                bail!(line.location, "this box needs {width} finite numbers a line, {holds}, not {}", line.quoted());
            };
            row[..width].copy_from_slice(&values);
        }
        let (origin, vectors): ([f64; 3], [[f64; 3]; 3]) = form(rows);
        for (axis, name) in AXES.into_iter().enumerate() {
            let length = vectors[axis][axis];
            ensure!(
                length.is_finite() && (length >= 0.0 || width == 4),
                Cause::Malformed.in_line(location.number),
                "the box has the length {length:?} along {name}, which must be finite and not negative; \
                 give the low bound first, and let the bounds enclose any tilt"
            );
        }
        Ok(Self { origin, vectors, flags })
    }

    /// Whether the first `dimensions` coordinates and the others have cells of their own.
    pub fn splits_after(&self, dimensions: usize) -> bool {
        let is_across = |row: usize, axis: usize| (row < dimensions) != (axis < dimensions);
        (0..3).all(|row| (0..3).all(|axis| !is_across(row, axis) || self.vectors[row][axis] == 0.0))
    }

    /// The coordinate along `axis` of a position that is given in fractions of the vectors.
    pub fn unscaled(&self, fractions: &[f64], axis: usize) -> f64 {
        // A NaN stays on the axes that its vector has a part along.
        let rows = (0..fractions.len()).filter(|&row| row == axis || self.vectors[row][axis] != 0.0);
        rows.map(|row| fractions[row] * self.vectors[row][axis]).sum::<f64>() + self.origin[axis]
    }

    /// The cell of the first `dimensions` coordinates.
    pub fn cell(&self, dimensions: usize) -> Cell {
        Cell {
            vectors: from_fn(|row| if row < dimensions { self.vectors[row] } else { [0.0; 3] }),
            periodic: from_fn(|axis| axis < dimensions && self.flags.is_none_or(|flags| flags[axis])),
        }
    }

    /// What the dump leaves open about the periodic axes of `particles`.
    pub fn doubt(&self, particles: &Frame) -> Option<CellDoubt> {
        let Some([.., is_periodic]) = self.flags else { return Some(CellDoubt::NoFlags) };
        let [[.., a], [.., b], _] = self.vectors;
        let may_be_flat = is_periodic && [a, b] == [0.0; 2] && particles.dimensions == 3 && particles.count() > 1;
        (may_be_flat && particles.is_flat_along(2)).then_some(CellDoubt::Flat)
    }
}

fn is_periodic(flag: &str) -> Option<bool> {
    match flag.as_bytes() {
        b"pp" | b"p" => Some(true),
        faces @ ([_] | [_, _]) if faces.iter().all(|face| b"fsm".contains(face)) => Some(false),
        _ => None,
    }
}

/// The origin and the vectors from rows that each hold a vector and one coordinate of the origin.
fn general(rows: [[f64; 4]; 3]) -> ([f64; 3], [[f64; 3]; 3]) {
    (rows.map(|row| row[3]), rows.map(|[x, y, z, _]| [x, y, z]))
}

/// The same from bounds and tilts. The bounds are those of the upright box around the tilted cell.
fn restricted(rows: [[f64; 4]; 3]) -> ([f64; 3], [[f64; 3]; 3]) {
    let [xy, xz, yz] = rows.map(|row| row[2]);
    let tilts = [[xy, xz], [yz, 0.0], [0.0, 0.0]];
    let low: [f64; 3] = from_fn(|axis| rows[axis][0] - tilts[axis].iter().map(|tilt| tilt.min(0.0)).sum::<f64>());
    let high: [f64; 3] = from_fn(|axis| rows[axis][1] - tilts[axis].iter().map(|tilt| tilt.max(0.0)).sum::<f64>());
    let [x, y, z] = from_fn(|axis| high[axis] - low[axis]);
    (low, [[x, 0.0, 0.0], [xy, y, 0.0], [xz, yz, z]])
}
