//! The Protein Data Bank's format: `ATOM` and `HETATM` records of the first model, and the cell of `CRYST1`.

use std::io::Read;

use anyhow::{Context, Result, ensure};

use super::text::{Line, Lines, number, quoted};
use crate::particles::{Cell, Numbers, Particles};

pub fn read(source: impl Read) -> Result<Particles> {
    let mut lines = Lines::new(source);
    let mut coordinates = Vec::new();
    let mut cryst1 = None;
    let mut shortest_atom = None;
    // A model must be closed, and so must an entry of the archive, which alone has an EXPDTA record.
    let mut needs_end = false;
    let mut blank = true;
    let closed = loop {
        let Some(line) = lines.next_filled()? else { break false };
        blank = false;
        let length = line.text.trim_end().len();
        let record = line.text.trim_start().split(|letter: char| !letter.is_ascii_alphabetic()).next();
        let is_whole = match record.unwrap_or_default().to_ascii_uppercase().as_str() {
            "END" | "ENDMDL" => break true,
            "MODEL" if !coordinates.is_empty() => break true,
            "CRYST" if !coordinates.is_empty() && cryst1.is_some() => break true,
            "MODEL" | "EXPDTA" => {
                needs_end = true;
                false
            }
            "CRYST" => {
                cryst1 = Some(cell(&line).map_err(|fault| line.place.malformed(fault))?);
                true
            }
            // Serial numbers above 99,999 may start with a letter, which then touches the record's name.
            name if name == "ATOM" || name.starts_with("HETATM") => {
                line.place.push_position(&position(&line)?, &mut coordinates)?;
                let is_whole = shortest_atom.is_none_or(|shortest| length >= shortest);
                shortest_atom = Some(length.min(shortest_atom.unwrap_or(length)));
                is_whole
            }
            "ANISOU" => length >= 70,
            "TER" | "CONECT" | "MASTER" | "REMARK" => true,
            "" if !line.text.trim_start().starts_with('#') => {
                let fault = format!("{} does not start with a record's name; correct or remove it", quoted(&line.text));
                return Err(line.place.malformed(fault));
            }
            _ => false,
        };
        if !is_whole && !line.place.ended {
            return Err(line
                .place
                .malformed(format!("{} is not a whole record; get the whole file", quoted(&line.text))));
        }
    };

    let mut warnings = Vec::new();
    if !closed && !blank {
        ensure!(!coordinates.is_empty(), "there is no ATOM, HETATM or END record: the file is truncated, or not PDB");
        ensure!(
            !needs_end,
            "the file is truncated: no ENDMDL or END follows the atoms; get the whole file, or add one"
        );
        warnings.push("there is no END record; the file is taken as complete".into());
    }
    Ok(Particles { cell: cryst1.flatten(), warnings, ..Particles::new(Numbers::F64(coordinates), 3)? })
}

fn position(line: &Line) -> Result<[&str; 3]> {
    // Whole numbers are pieces of other fields that have slid into these columns.
    let is_coordinate = |field: &&str| number(field).is_some() && field.parse::<i64>().is_err();
    match [30, 38, 46].map(|start| line.columns(start..start + 8).filter(is_coordinate)) {
        [Some(x), Some(y), Some(z)] => Ok([x, y, z]),
        _ => Err(line.place.malformed(format!(
            "an atom needs x, y and z in columns 31-38, 39-46 and 47-54, but the line is {}",
            quoted(&line.text)
        ))),
    }
}

/// The cell with a along x and b in the xy plane, or `None` for the lengths that stand for no cell.
fn cell(line: &Line) -> Result<Option<Cell>> {
    let six = |values: Option<Vec<f64>>| <[f64; 6]>::try_from(values?).ok();
    let spaced = line.text.split_whitespace().skip(1).take(6).map(number).collect();
    let fixed =
        [6..15, 15..24, 24..33, 33..40, 40..47, 47..54].into_iter().map(|at| number(line.columns(at)?)).collect();
    let values =
        six(spaced).or(six(fixed)).filter(|values| values.iter().all(|value| value.is_finite() && *value >= 0.0));
    let [a, b, c, alpha, beta, gamma] = values.with_context(|| {
        format!("CRYST1 needs three lengths and three angles, finite and not negative, but is {}", quoted(&line.text))
    })?;
    if [a, b, c] == [1.0; 3] || [a, b, c] == [0.0; 3] {
        return Ok(None);
    }
    // Judged in degrees, because rounded cosines give a flat cell a little volume.
    let sum = alpha + beta + gamma;
    ensure!(
        sum < 360.0 && 2.0 * alpha.max(beta).max(gamma) < sum,
        "the cell is singular: the angles {alpha}, {beta} and {gamma} enclose no volume; correct or remove CRYST1"
    );
    // The sine of the complement is exactly zero for a right angle.
    let [cos_alpha, cos_beta, cos_gamma] = [alpha, beta, gamma].map(|angle| (90.0 - angle).to_radians().sin());
    let sin_gamma = gamma.to_radians().sin();
    let y = (cos_alpha - cos_beta * cos_gamma) / sin_gamma;
    let z = (1.0 - cos_beta * cos_beta - y * y).max(0.0).sqrt();
    let vectors = [[a, 0.0, 0.0], [b * cos_gamma, b * sin_gamma, 0.0], [c * cos_beta, c * y, c * z]];
    Ok(Some(Cell { vectors, periodic: [true; 3] }))
}
