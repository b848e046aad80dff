//! The rows below `ITEM: ATOMS`. A parallel run writes them in any order, so they are sorted by id.

use std::io::Read;

use super::bounds::Bounds;
use super::items::{ITEM, item, whole_number};
use super::layout::Layout;
use crate::bytes::grow;
use crate::error::{Cause, Result, bail, quoted};
use crate::frame::Frame;
use crate::frame::numbers::{Numbers, finite};
use crate::frame::property::Property;
use crate::frame::species::Species;
use crate::options::Needs;
use crate::text::lines::{Lines, Location, frame_starts_early, number, too_few_atoms, too_many_atoms};

/// The rows of a frame.
struct Rows {
    /// In the order of the particles.
    atoms: Vec<Atom>,
    /// The columns that are read as numbers, the coordinates first.
    columns: Vec<usize>,
    /// A number for each of those, in the order of the file.
    values: Vec<f64>,
    species: Option<Species>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Atom {
    /// Zero without ids, as LAMMPS itself has it.
    id: u64,
    row: usize,
    line: usize,
}

pub fn read(lines: &mut Lines<impl Read>, count: u64, layout: &Layout, bounds: &Bounds, needs: Needs) -> Result<Frame> {
    let (position, assigned) = (layout.columns.position(), layout.columns.assign(needs.properties));
    let columns = position.iter().chain(assigned.iter().flat_map(|(_, columns)| columns).flatten()).copied().collect();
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
    let mut particles = Frame::new(Numbers::F64(coordinates), dimensions)?;
    for (property, columns) in assigned {
        let factor = if property == Property::Radius && layout.has_diameter { 0.5 } else { 1.0 };
        let value = |atom: &Atom, component: usize, at| {
            property.check(columns[component].map_or(0.0, |column| factor * rows.get(atom, column)), at)
        };
        particles.properties.insert(property, Numbers::F64(rows.gather(columns.len(), value)?));
    }
    if !layout.is_given {
        layout.columns.check_velocity(&particles, needs.properties)?;
    }
    let Rows { atoms, species, .. } = rows;
    if needs.history {
        let unread = layout.columns.unused_by_gravity().filter(|&column| Some(column) != layout.id);
        particles.history.unread = unread.map(|column| format!("column {}", quoted(layout.names[column]))).collect();
        particles.history.ids =
            layout.id.map(|_| grow::collect(atoms.iter().map(|atom| atom.id as i64))).transpose()?;
    }
    let species = species.map(|species| species.reordered(atoms.iter().map(|atom| atom.row))).transpose()?;
    Ok(Frame { cell: Some(bounds.cell(dimensions)), cell_doubt: bounds.doubt(&particles), species, ..particles })
}

impl Rows {
    fn read(
        lines: &mut Lines<impl Read>,
        count: u64,
        layout: &Layout,
        columns: Vec<usize>,
        needs: Needs,
    ) -> Result<Self> {
        let (mut atoms, mut values) = (Vec::new(), Vec::new());
        let mut species = layout.columns.species().filter(|_| needs.species).map(|column| (column, Species::default()));
        let (width, dimensions) = (layout.names.len(), layout.is_scaled.len());
        for found in 0..count {
            let line = lines.next_filled()?.ok_or_else(|| too_few_atoms(count, found))?;
            let (fields, location) = (line.text.split_whitespace().collect::<Vec<_>>(), line.location);
            // A run that is restarted appends to whatever the stopped one left, even in mid-line.
            if line.text.contains(ITEM) || item(&line).is_some() {
                return Err(frame_starts_early(count, found, location));
            }
            if !location.ended {
                return Err(
                    location.malformed("LAMMPS ends every line; get the whole file, or add a line end if it is whole")
                );
            }
            if fields.len() != width {
                return Err(location.malformed(format!(
                    "ITEM: ATOMS names {width} columns, but {} has {}; give a value for each, with spaces between them",
                    quoted(&line.text),
                    fields.len()
                )));
            }
            let parse_id = |column: usize| {
                let fault = || format!("the id {} is not a whole number from 0; correct it", quoted(fields[column]));
                whole_number(fields[column]).ok_or_else(|| location.malformed(fault()))
            };
            let atom = Atom { id: layout.id.map_or(Ok(0), parse_id)?, row: atoms.len(), line: location.number };
            grow::push(&mut atoms, atom)?;
            for (index, &column) in columns.iter().enumerate() {
                let parse = if index < dimensions { Location::parse_coordinate } else { Location::parse };
                grow::push(&mut values, parse(location, layout.names[column], fields[column])?)?;
            }
            if let Some((column, species)) = &mut species {
                species.push(fields[*column])?;
            }
        }
        if let Some(line) = lines.next_filled()? {
            if item(&line).is_none() && line.text.split_whitespace().any(|word| number(word).is_some()) {
                return Err(too_many_atoms(count, line.location));
            }
            lines.put_back(line);
        }
        atoms.sort_unstable();
        if let Some([first, second]) = atoms.windows(2).find(|pair| pair[0].id == pair[1].id && pair[0].id != 0) {
            bail!(
                Cause::Malformed.line(second.line),
                "lines {} and {} both have the id {}; give each atom its own, or remove one of the lines",
                first.line,
                second.line,
                first.id
            );
        }
        Ok(Self { atoms, columns, values, species: species.map(|(_, species)| species) })
    }

    /// An atom's number in `column`, or NaN if that is not among those read.
    fn get(&self, atom: &Atom, column: usize) -> f64 {
        let index = self.columns.iter().position(|&other| other == column);
        index.map_or(f64::NAN, |index| self.values[atom.row * self.columns.len() + index])
    }

    /// `components` numbers for each particle. `value` gets the atom, the component, and its index among all.
    fn gather(&self, components: usize, value: impl Fn(&Atom, usize, usize) -> Result<f64>) -> Result<Vec<f64>> {
        let each = self.atoms.iter().flat_map(|atom| (0..components).map(move |component| (atom, component)));
        grow::try_collect(
            each.enumerate()
                .map(|(at, (atom, component))| value(atom, component, at).map_err(|error| error.in_line(atom.line))),
        )
    }
}
