//! What i-PI writes in the title of a frame: `CELL(abcABC): 8 8 8 90 90 90 positions{angstrom} cell{atomic_unit}`.

use super::numbers::finite_number;
use crate::error::{Cause, Result, bail, ensure, quoted};
use crate::frame::lattice;

/// The names under which a file holds positions, and not velocities or forces.
const POSITIONS: [&str; 4] = ["positions", "x_centroid", "x_centroid_even", "x_centroid_odd"];
/// Units of length, in meters.
const LENGTHS: [(&str, f64); 7] = [
    ("atomic_unit", BOHR),
    ("automatic", BOHR),
    ("bohr", BOHR),
    ("angstrom", 1e-10),
    ("picometer", 1e-12),
    ("nanometer", 1e-9),
    ("meter", 1.0),
];
const BOHR: f64 = 0.529_177_210_903e-10;

/// The cell vectors in the comment of an XYZ frame, in the unit of its positions.
pub fn cell(comment: &str) -> Result<Option<[[f64; 3]; 3]>> {
    let lower = comment.to_ascii_lowercase();
    let found = lower.match_indices("cell").find_map(|(at, word)| {
        let (form, rest) = lower[at + word.len()..].strip_prefix(['(', '[', '{'])?.split_once([')', ']', '}'])?;
        Some((form, rest.strip_prefix(':')?)).filter(|_| ["abcabc", "h", "genh"].contains(&form))
    });
    let Some((form, rest)) = found else { return Ok(None) };
    let values: Vec<f64> = rest.split_whitespace().map_while(finite_number).collect();
    let vectors = match (form, &values[..]) {
        ("abcabc", &[a, b, c, alpha, beta, gamma, ..]) => lattice::vectors([a, b, c], [alpha, beta, gamma])?,
        ("h", &[ax, bx, cx, ay, by, cy, az, bz, cz, ..]) => [[ax, ay, az], [bx, by, bz], [cx, cy, cz]],
        ("genh", &[ax, ay, az, bx, by, bz, cx, cy, cz, ..]) => [[ax, ay, az], [bx, by, bz], [cx, cy, cz]],
        _ => bail!(
            Cause::Malformed,
            "CELL needs three lengths and three angles, or a matrix of 9 numbers, but has {}",
            quoted(rest)
        ),
    };
    lattice::scaled(vectors, cell_scale(comment, "atomic_unit")?).map(Some)
}

/// The factor that takes a title's cell to the unit of its positions. A unit that is not given is `default`.
pub fn cell_scale(title: &str, default: &str) -> Result<f64> {
    let (title, mut units) = (title.to_ascii_lowercase(), [default; 2]);
    for (name, unit) in title.split_whitespace().filter_map(|word| word.strip_suffix('}')?.split_once('{')) {
        ensure!(
            name == "cell" || POSITIONS.contains(&name),
            Cause::Missing,
            "this file of i-PI holds {}, and not positions; give the file of the positions",
            quoted(name)
        );
        units[usize::from(name != "cell")] = if unit.is_empty() { "atomic_unit" } else { unit };
    }
    let meters = |unit: &str| match LENGTHS.into_iter().find(|&(name, _)| name == unit) {
        Some((_, meters)) => Ok(meters),
        None => bail!(
            Cause::Malformed,
            "{} is no known unit of length; write the cell in the positions' unit",
            quoted(unit)
        ),
    };
    Ok(if units[0] == units[1] { 1.0 } else { meters(units[0])? / meters(units[1])? })
}
