//! What the comment line of an XYZ frame says of the cell and the columns. It may just as well be prose.

use crate::error::{Cause, Result, bail, ensure, error, quoted};
use crate::frame::{Cell, Property};
use crate::options::{Columns, Options};
use crate::text::words::{Pair, items, pairs};
use crate::text::{finite_number, ipi, names, number};

/// The names that `Properties` may give something, in any letter case, the preferred one first.
const POSITION: [&str; 2] = ["pos", "positions"];
const SPECIES: [&str; 6] = ["species", "element", "symbols", "Z", "numbers", "type"];
const MOMENTUM: [&str; 2] = ["momenta", "momentum"];

pub struct Comment {
    pub cell: Option<Cell>,
    /// Whether it gives neither vectors nor flags.
    pub omits_cell: bool,
    pub columns: Columns,
    /// Whether `Properties` gives the columns.
    pub is_declared: bool,
    /// Whether the columns of the velocity hold it times the mass.
    pub has_momenta: bool,
}

impl Comment {
    pub fn parse(comment: &str, options: &Options) -> Result<Self> {
        let pairs = pairs(comment);
        let value = |key: &str, is_meant: &dyn Fn(&Pair) -> bool| {
            pairs.iter().find(|pair| pair.key.eq_ignore_ascii_case(key) && is_meant(pair)).map(|pair| pair.value)
        };
        let declared = value("Properties", &|pair| pair.value.contains(':'));
        let (columns, has_momenta) = properties(declared.unwrap_or("species:S:1:pos:R:3"), options)?;
        let vectors = match value("Lattice", &is_cell) {
            Some(text) => Some(lattice(text)?),
            None => ipi::cell(comment)?,
        };
        let flags = value("pbc", &|pair| vectors.is_some() || pbc(pair.value).is_ok()).map(pbc).transpose()?;
        let filled = vectors.filter(|&vectors| vectors != [[0.0; 3]; 3]);
        let periodic = flags.unwrap_or([filled.is_some(); 3]);
        let is_periodic = periodic.contains(&true);
        ensure!(
            vectors.is_some() || !is_periodic,
            Cause::Malformed,
            "pbc marks an axis as periodic, but there is no Lattice; add one"
        );
        let cell = if is_periodic { vectors } else { filled }.map(|vectors| Cell { vectors, periodic });
        let omits_cell = vectors.is_none() && flags.is_none();
        Ok(Self { cell, omits_cell, columns, is_declared: declared.is_some(), has_momenta })
    }
}

/// Whether a pair with the key `lattice` is meant as a cell, unlike that in `fcc lattice = 4.05 A`.
fn is_cell(pair: &Pair) -> bool {
    let onward = items(pair.onward).map(|item| item.trim_matches(['"', '\'', '('])).filter(|item| !item.is_empty());
    let numbers = onward.map_while(number).count().max(items(pair.value).filter_map(number).count());
    let is_as_specified = pair.key == "Lattice" && !pair.onward.starts_with(' ');
    numbers >= 3 || (is_as_specified && numbers > 0)
}

/// Whether three numbers follow a word such as `box`, or the whole comment is lengths of like size, with or without
/// angles, or vectors.
pub fn resembles_cell(comment: &str) -> bool {
    let words: Vec<&str> = items(comment)
        .flat_map(|item| item.split(|letter| "=:\"'“”()".contains(letter)))
        .filter(|word| !word.is_empty())
        .collect();
    let numbers = |words: &[&str]| Vec::from_iter(words.iter().copied().map_while(finite_number));
    let is_named = |at: usize| names::resembles_cell(words[at]) && numbers(&words[at + 1..]).len() >= 3;
    match numbers(&words)[..] {
        ref all @ ([a, b, c] | [a, b, c, _, _, _] | [a, _, _, _, b, _, _, _, c]) if all.len() == words.len() => {
            a.min(b).min(c) * 10.0 > a.max(b).max(c).abs()
        }
        _ => (0..words.len()).any(is_named),
    }
}

/// The columns, from triples such as `species:S:1:pos:R:3`, and whether they have momenta for velocities.
fn properties(text: &str, options: &Options) -> Result<(Columns, bool)> {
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
    let x = find(&POSITION, 3).ok_or_else(|| fault("list pos with 3 columns"))?;
    let (velocity, momentum) = (find(&names::VELOCITY, 3), find(&MOMENTUM, 3));
    let columns = Columns::found_by(width, |role| match role.as_bytes() {
        [axis @ b'x'..=b'z'] => Some(x + usize::from(axis - b'x')),
        [b'v', axis] => Some(velocity.or(momentum)? + usize::from(axis - b'x')),
        b"mass" => find(Property::Mass.names(), 1),
        b"species" => find(&SPECIES, 1),
        b"id" => find(&names::ID, 1),
        _ => find(&[role], 1),
    });
    let all: Vec<&str> = declared.iter().map(|&(name, ..)| name).collect();
    let lacks_velocity = options.wants(Property::Velocity) && velocity.or(momentum).is_none();
    if let Some(name) = lacks_velocity.then(|| names::velocity_among(&all)).flatten().map(quoted) {
        bail!(Cause::Ambiguous, "{name} may or may not hold velocities; declare them as vel:R:3, or rename it");
    }
    Ok((columns, velocity.is_none() && momentum.is_some()))
}

fn lattice(text: &str) -> Result<[[f64; 3]; 3]> {
    // Commas that leave every word a number are decimal commas.
    let spaced: Option<Vec<f64>> = text.split_whitespace().map(finite_number).collect();
    let Some(values) = spaced.or_else(|| items(text).map(finite_number).collect()) else {
        bail!(Cause::Malformed, "Lattice is {}, but it must hold finite numbers", quoted(text));
    };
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
