//! What the comment line of an XYZ frame says of the cell and the columns. It may just as well be prose.

use super::words::pairs;
use super::words::{Pair, items};
use crate::error::{Cause, Result, bail, ensure, error, quoted};
use crate::frame::Cell;
use crate::frame::property::{Assigned, Property};
use crate::text::lines::number;
use crate::text::{ipi, names};

/// The names that `Properties` may give something, in any letter case, the preferred one first.
const POSITION: [&str; 2] = ["pos", "positions"];
const SPECIES: [&str; 6] = ["species", "element", "symbols", "Z", "numbers", "type"];
const MOMENTUM: [&str; 2] = ["momenta", "momentum"];
const PROPERTIES: [(Property, &[&str]); 4] = [
    (Property::Radius, &["radius"]),
    (Property::Mass, &["mass", "masses"]),
    (Property::Softening, &["softening"]),
    (Property::Velocity, &names::VELOCITY),
];

pub struct Comment {
    pub cell: Option<Cell>,
    /// The column of x. Those of y and z follow it.
    pub x: usize,
    pub species: Option<usize>,
    pub id: Option<usize>,
    /// The columns of the properties.
    pub assigned: Vec<Assigned>,
    /// Whether the columns of the velocity hold it times the mass.
    pub has_momenta: bool,
    /// Without a velocity, the name of columns that may hold one.
    pub possible_velocity: Option<String>,
    /// The number of columns declared, at least `x + 3`.
    pub width: usize,
}

impl Comment {
    pub fn parse(comment: &str) -> Result<Self> {
        let pairs = pairs(comment);
        let value = |key: &str, is_meant: &dyn Fn(&Pair) -> bool| {
            pairs.iter().find(|pair| pair.key.eq_ignore_ascii_case(key) && is_meant(pair)).map(|pair| pair.value)
        };
        let declared = value("Properties", &|pair| pair.value.contains(':'));
        let columns = properties(declared.unwrap_or("species:S:1:pos:R:3"))?;
        let vectors = match value("Lattice", &is_cell) {
            Some(text) => Some(lattice(text)?),
            None => ipi::cell(comment)?,
        };
        let flags = value("pbc", &|pair| vectors.is_some() || pbc(pair.value).is_ok()).map(pbc).transpose()?;
        let filled = vectors.filter(|&vectors| vectors != [[0.0; 3]; 3]);
        let periodic = flags.unwrap_or([filled.is_some(); 3]);
        let cell = if periodic.contains(&true) {
            let vectors = vectors.ok_or_else(|| {
                error!(Cause::Malformed, "pbc marks an axis as periodic, but there is no Lattice; add one")
            })?;
            Some(Cell { vectors, periodic })
        } else {
            filled.map(|vectors| Cell { vectors, periodic })
        };
        Ok(Self { cell, ..columns })
    }
}

/// Whether a pair with the key `lattice` is meant as a cell, unlike that in `fcc lattice = 4.05 A`.
fn is_cell(pair: &Pair) -> bool {
    let onward = items(pair.onward).map(|item| item.trim_matches(['"', '\'', '('])).filter(|item| !item.is_empty());
    let numbers = onward.map_while(number).count().max(items(pair.value).filter_map(number).count());
    let is_as_specified = pair.key == "Lattice" && !pair.onward.starts_with(' ');
    numbers >= 3 || (is_as_specified && numbers > 0)
}

/// The columns, from triples such as `species:S:1:pos:R:3`.
fn properties(text: &str) -> Result<Comment> {
    let fault = |rule| {
        error!(Cause::Malformed, "Properties is {}, but it must {rule}, as in species:S:1:pos:R:3", quoted(text))
    };
    let (mut declared, mut width) = (Vec::new(), 0_usize);
    for triple in text.split(':').collect::<Vec<_>>().chunks(3) {
        let count = triple.get(2).and_then(|count| count.parse::<u16>().ok());
        let count = usize::from(count.ok_or_else(|| fault("give a name, a type and a count for each property"))?);
        declared.push((triple[0], width, count));
        width += count;
    }
    let find = |names: &[&str], wanted: usize| {
        let named =
            |name: &&str| declared.iter().find(|(own, _, count)| own.eq_ignore_ascii_case(name) && *count == wanted);
        names.iter().find_map(named).map(|&(_, start, _)| start)
    };
    let assign = |(property, names): (Property, &[&str])| {
        let count = property.roles().len();
        Some((property, (find(names, count)?..).take(count).map(Some).collect()))
    };
    let mut assigned: Vec<Assigned> = PROPERTIES.into_iter().filter_map(assign).collect();
    let has_velocity = find(&names::VELOCITY, 3).is_some();
    let momenta = assign((Property::Velocity, &MOMENTUM)).filter(|_| !has_velocity);
    let has_momenta = momenta.is_some();
    assigned.extend(momenta);
    let all: Vec<&str> = declared.iter().map(|&(name, ..)| name).collect();
    Ok(Comment {
        cell: None,
        x: find(&POSITION, 3).ok_or_else(|| fault("list pos with 3 columns"))?,
        species: find(&SPECIES, 1),
        id: find(&names::ID, 1),
        assigned,
        has_momenta,
        possible_velocity: (!has_velocity && !has_momenta).then(|| names::velocity_among(&all)).flatten().map(quoted),
        width,
    })
}

fn lattice(text: &str) -> Result<[[f64; 3]; 3]> {
    // Commas that leave every word a number are decimal commas.
    let spaced: Option<Vec<f64>> = text.split_whitespace().map(number).collect();
    let values = spaced.or_else(|| items(text).map(number).collect());
    let values = values.filter(|values| values.iter().all(|value| value.is_finite()));
    let values = values
        .ok_or_else(|| error!(Cause::Malformed, "Lattice is {}, but it must hold finite numbers", quoted(text)))?;
    ensure!(
        values.len() == 9,
        Cause::Malformed,
        "Lattice holds {} numbers, but it needs 9 in quotes: the vectors a, b and c, one after another",
        values.len()
    );
    Ok([0, 3, 6].map(|row| [values[row], values[row + 1], values[row + 2]]))
}

fn pbc(text: &str) -> Result<[bool; 3]> {
    let flag = |word: &str| match word.trim_matches('.').to_ascii_lowercase().as_str() {
        "t" | "true" | "1" => Some(true),
        "f" | "false" | "0" => Some(false),
        _ => None,
    };
    match items(text).map(flag).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[all]) => Ok([all; 3]),
        Some(&[a, b, c]) => Ok([a, b, c]),
        _ => bail!(
            Cause::Malformed,
            "pbc is {}, but it needs a T or an F for each axis, in quotes, as in \"T T F\"",
            quoted(text)
        ),
    }
}
