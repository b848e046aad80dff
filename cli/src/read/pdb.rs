//! The Protein Data Bank's format: `ATOM` and `HETATM` records of each model, and the cell of `CRYST1`.

use std::io::Read;

use anyhow::{Context, Result, ensure};

use super::Needs;
use super::text::{Line, Lines, number, quoted};
use crate::particles::{Cell, Numbers, Particles};
use crate::species::Species;

/// Reads one frame after another. An `END` or `ENDMDL` record ends a frame, and so does the start of the next.
pub struct Frames<R> {
    lines: Lines<R>,
    /// The latest cell, which holds until another `CRYST1`.
    cell: Option<Cell>,
    /// What ended the frame before.
    previous: Option<Close>,
}

#[derive(Clone, Copy, PartialEq)]
enum Close {
    EndRecord,
    NextFrame,
    EndOfFile,
}

/// What the records of one frame hold.
#[derive(Default)]
struct Records {
    coordinates: Vec<f64>,
    species: Option<Species>,
    has_cell: bool,
    /// A model must be closed, and so must an entry of the archive, which alone has an EXPDTA record.
    needs_end: bool,
    /// Whether there is more than may follow a file's last frame.
    has_begun: bool,
    warnings: Vec<String>,
}

impl<R: Read> Frames<R> {
    pub fn new(source: R) -> Self {
        Self { lines: Lines::new(source), cell: None, previous: None }
    }

    /// The next frame, or `None` at the end of the file.
    pub fn next_frame(&mut self, needs: Needs) -> Result<Option<Particles>> {
        let mut records = Records { species: needs.species.then(Species::default), ..Records::default() };
        let close = self.read_records(&mut records, needs)?;
        let Records { coordinates, species, needs_end, has_begun, mut warnings, .. } = records;
        if close == Close::EndOfFile && !has_begun {
            return Ok(None);
        }
        let previous = self.previous.replace(close);
        if close != Close::EndRecord {
            ensure!(
                !coordinates.is_empty() || previous.is_some(),
                "there is no ATOM, HETATM or END record: the file is truncated, or not PDB"
            );
            ensure!(
                !coordinates.is_empty(),
                "the file is truncated: it stops before the atoms; get the whole file, or remove its last records"
            );
            ensure!(
                previous != Some(Close::EndRecord) && !(needs_end && close == Close::EndOfFile),
                "the file is truncated: no ENDMDL or END follows the atoms; get the whole file, or add one"
            );
        }
        if close == Close::EndOfFile {
            warnings.push("there is no END record; the file is taken as complete".into());
        }
        Ok(Some(Particles { cell: self.cell, species, warnings, ..Particles::new(Numbers::F64(coordinates), 3)? }))
    }

    fn read_records(&mut self, records: &mut Records, needs: Needs) -> Result<Close> {
        let is_first = self.previous.is_none();
        let mut shortest_atom = None;
        while let Some(line) = self.lines.next_filled()? {
            let length = line.text.trim_end().len();
            let record = line.text.trim_start().split(|letter: char| !letter.is_ascii_alphabetic()).next();
            let record = record.unwrap_or_default().to_ascii_uppercase();
            let has_atoms = !records.coordinates.is_empty();
            let is_whole = match record.as_str() {
                "END" | "ENDMDL" if is_first || has_atoms || records.needs_end => return Ok(Close::EndRecord),
                // The end of a file whose last model is closed already. Another file may be joined to it.
                "END" | "ENDMDL" => {
                    records.has_begun = false;
                    continue;
                }
                name if has_atoms && (name == "MODEL" || (name == "CRYST" && records.has_cell)) => {
                    self.lines.put_back(line);
                    return Ok(Close::NextFrame);
                }
                "MODEL" | "EXPDTA" => {
                    records.needs_end = true;
                    false
                }
                "CRYST" => {
                    self.cell = cell(&line).map_err(|fault| line.place.malformed(fault))?;
                    records.has_cell = true;
                    records.warnings.extend(symmetry_doubt(&line).filter(|_| needs.full_cell && self.cell.is_some()));
                    true
                }
                // Serial numbers above 99,999 may start with a letter, which then touches the record's name.
                name if name == "ATOM" || name.starts_with("HETATM") => {
                    line.place.push_position(&position(&line)?, &mut records.coordinates)?;
                    if let Some(species) = &mut records.species {
                        species.push(element_or_name(&line));
                    }
                    let is_whole = shortest_atom.is_none_or(|shortest| length >= shortest);
                    shortest_atom = Some(length.min(shortest_atom.unwrap_or(length)));
                    is_whole
                }
                "ANISOU" => length >= 70,
                "TER" | "CONECT" | "MASTER" | "REMARK" => true,
                "" if !line.text.trim_start().starts_with('#') => {
                    let text = quoted(&line.text);
                    let fault = format!("{text} does not start with a record's name; correct or remove it");
                    return Err(line.place.malformed(fault));
                }
                _ => false,
            };
            if !is_whole && !line.place.ended {
                let fault = format!("{} is not a whole record; get the whole file", quoted(&line.text));
                return Err(line.place.malformed(fault));
            }
            records.has_begun |= is_first || !["TER", "CONECT", "MASTER", ""].contains(&record.as_str());
        }
        Ok(Close::EndOfFile)
    }
}

/// The element in columns 77 and 78 or, where there is none, the atom's name. Old files have a line number there.
fn element_or_name(line: &Line) -> &str {
    let element = line.columns(76..78).or_else(|| line.columns(76..77));
    let element = element.filter(|text| !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphabetic()));
    element.or_else(|| line.columns(12..16)).unwrap_or_default()
}

/// A warning if the space group of a `CRYST1` record implies atoms that the file does not list.
fn symmetry_doubt(line: &Line) -> Option<String> {
    let group: String = line.text.chars().skip(55).take(11).collect();
    let symbol = group.replace(' ', "");
    (symbol.starts_with(char::is_alphabetic) && !symbol.eq_ignore_ascii_case("P1")).then(|| {
        format!("the space group {} is not applied, so the cell holds only the atoms that are listed", quoted(&group))
    })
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
