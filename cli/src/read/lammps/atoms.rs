//! The rows below `ITEM: ATOMS`. A parallel run writes them in any order, so they are sorted by id.

use std::io::Read;

use anyhow::{Context, Result, bail};

use super::bounds::Bounds;
use super::layout::Layout;
use super::{ITEM, item, whole_number};
use crate::particles::{Numbers, Particles, finite};
use crate::property::Property;
use crate::read::Needs;
use crate::read::ending::LastColumn;
use crate::read::text::{Lines, number, quoted, too_few_atoms};
use crate::species::Species;

/// The rows of a frame.
struct Rows {
    /// In the order of the particles.
    atoms: Vec<Atom>,
    /// The columns that are read as numbers.
    columns: Vec<usize>,
    /// A number for each of those, in the order of the file.
    values: Vec<f64>,
    species: Option<Species>,
    warnings: Vec<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Atom {
    /// Zero without ids, as LAMMPS itself has it.
    id: u64,
    row: usize,
    line: usize,
}

pub fn read(
    lines: &mut Lines<impl Read>,
    count: u64,
    layout: &Layout,
    bounds: &Bounds,
    needs: Needs,
) -> Result<Particles> {
    let (position, placed) = (layout.columns.position(), layout.columns.place(needs.properties));
    let columns = position.iter().chain(placed.iter().flat_map(|(_, columns)| columns).flatten()).copied().collect();
    let rows = Rows::read(lines, count, layout, columns, needs)?;

    let dimensions = position.len();
    let coordinate = |atom: &Atom, axis: usize, at| {
        let given = |axis: usize| finite(rows.get(atom, position[axis]), at - at % dimensions + axis, dimensions);
        if !layout.is_scaled[axis] {
            return given(axis);
        }
        let parts = (0..dimensions).map(|row| Ok(given(row)? * bounds.vectors[row][axis]));
        finite(parts.sum::<Result<f64>>()? + bounds.origin[axis], at, dimensions)
    };
    let coordinates = rows.gather(dimensions, coordinate)?;
    let flat = flatness_doubt(&coordinates, dimensions, bounds);
    let mut particles = Particles::new(Numbers::F64(coordinates), dimensions)?;
    for (property, columns) in placed {
        let factor = if property == Property::Radius && layout.has_diameter { 0.5 } else { 1.0 };
        let value = |atom: &Atom, component: usize, at| {
            property.check(columns[component].map_or(0.0, |column| factor * rows.get(atom, column)), at)
        };
        particles.properties.insert(property, Numbers::F64(rows.gather(columns.len(), value)?));
    }
    if needs.history {
        let unread =
            layout.columns.unused_by_gravity().map(|column| format!("column {}", quoted(layout.names[column])));
        particles.history.unread = unread.collect();
    }
    let Rows { atoms, species, mut warnings, .. } = rows;
    let doubts = [bounds.doubt().filter(|_| !needs.is_for_gravity()), flat, layout.columns.doubt(needs.properties)];
    warnings.extend(doubts.into_iter().flatten());
    let species = species.map(|species| species.reordered(atoms.iter().map(|atom| atom.row)));
    Ok(Particles { cell: Some(bounds.cell(dimensions)), species, warnings, ..particles })
}

/// A dump does not tell that its run had two dimensions. Its box is then thin, periodic along z, and centered on zero.
fn flatness_doubt(coordinates: &[f64], dimensions: usize, bounds: &Bounds) -> Option<String> {
    /// The rounding of a scaled coordinate that has six digits.
    const ROUNDING: f64 = 1e-6;
    let is_zero = |point: &[f64]| point[2].abs() <= ROUNDING * bounds.vectors[2][2];
    let is_flat = bounds.cell(dimensions).periodic[2] && bounds.origin[2] < 0.0 && coordinates.chunks(3).all(is_zero);
    (is_flat && coordinates.len() > 3).then(|| {
        "every z is 0, but the box is 3D and repeats along z; if the run is 2D, skip z with _ in --columns".into()
    })
}

impl Rows {
    fn read(
        lines: &mut Lines<impl Read>,
        count: u64,
        layout: &Layout,
        columns: Vec<usize>,
        needs: Needs,
    ) -> Result<Self> {
        let (mut atoms, mut values, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        let mut species = layout.columns.species().filter(|_| needs.species).map(|column| (column, Species::default()));
        let (width, mut last_column) = (layout.names.len(), LastColumn::default());
        for found in 0..count {
            let line = lines.next_filled()?.ok_or_else(|| too_few_atoms(count, found))?;
            let (fields, place) = (line.text.split_whitespace().collect::<Vec<_>>(), line.place);
            // A run that is restarted appends to whatever the stopped one left, even in mid-line.
            if line.text.contains(ITEM) || item(&line).is_some() {
                return Err(too_few_atoms(count, found).context(format!("line {} starts a frame", place.number)));
            }
            if fields.len() != width {
                return Err(place.malformed(format!(
                    "ITEM: ATOMS names {width} columns, but {} has {}; give a value for each, with spaces between them",
                    quoted(&line.text),
                    fields.len()
                )));
            }
            let parse_id = |column: usize| {
                let fault = || format!("the id {} is not a whole number from 0; correct it", quoted(fields[column]));
                whole_number(fields[column]).ok_or_else(|| place.malformed(fault()))
            };
            atoms.push(Atom { id: layout.id.map_or(Ok(0), parse_id)?, row: atoms.len(), line: place.number });
            for &column in &columns {
                values.push(place.parse(layout.names[column], fields[column])?);
            }
            if let Some((column, species)) = &mut species {
                species.push(fields[*column]);
            }
            warnings.extend(last_column.check(&fields, place)?);
        }
        if let Some(line) = lines.next_filled()? {
            if item(&line).is_none() && line.text.split_whitespace().any(|word| number(word).is_some()) {
                let line = line.place.number;
                bail!("line {line} holds an atom beyond the {count} that the file declares; correct the count");
            }
            lines.put_back(line);
        }
        atoms.sort_unstable();
        if let Some([first, second]) = atoms.windows(2).find(|pair| pair[0].id == pair[1].id && pair[0].id != 0) {
            bail!(
                "lines {} and {} both have the id {}; give each atom its own, or remove one of the lines",
                first.line,
                second.line,
                first.id
            );
        }
        Ok(Self { atoms, columns, values, species: species.map(|(_, species)| species), warnings })
    }

    /// An atom's number in `column`, or NaN if that is not among those read.
    fn get(&self, atom: &Atom, column: usize) -> f64 {
        let index = self.columns.iter().position(|&other| other == column);
        index.map_or(f64::NAN, |index| self.values[atom.row * self.columns.len() + index])
    }

    /// `components` numbers for each particle. `value` gets the atom, the component, and its index among all.
    fn gather(&self, components: usize, value: impl Fn(&Atom, usize, usize) -> Result<f64>) -> Result<Vec<f64>> {
        let each = self.atoms.iter().flat_map(|atom| (0..components).map(move |component| (atom, component)));
        each.enumerate()
            .map(|(at, (atom, component))| value(atom, component, at).with_context(|| format!("line {}", atom.line)))
            .collect()
    }
}
