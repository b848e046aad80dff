//! Plain and extended XYZ: a count, a comment that may hold `key=value` pairs, and a line for each atom.

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::ending::LastColumn;
use super::text::{Line, Lines, PropertyColumns, number, quoted, too_few_atoms};
use super::{Needs, check_count};
use crate::particles::{Cell, Numbers, Particles};
use crate::property::{Placed, Property};
use crate::species::Species;

/// The names that `Properties` may give a property, in any letter case.
const NAMES: [(&str, Property); 8] = [
    ("radius", Property::Radius),
    ("mass", Property::Mass),
    ("masses", Property::Mass),
    ("softening", Property::Softening),
    ("vel", Property::Velocity),
    ("velo", Property::Velocity),
    ("velocity", Property::Velocity),
    ("velocities", Property::Velocity),
];

/// The names that `Properties` may give the species, the preferred one first.
const SPECIES_NAMES: [&str; 4] = ["species", "element", "Z", "type"];

/// The next frame, or `None` at the end of the file.
pub fn next_frame(lines: &mut Lines<impl Read>, needs: Needs) -> Result<Option<Particles>> {
    let is_first = lines.is_at_start();
    let Some(first) = lines.next_filled()? else { return Ok(None) };
    let count: u64 = first.text.trim().parse().map_err(|_| {
        let (whole, advice) = match is_first {
            true => ("file", "if it is a plain table, pass --format txt"),
            false => ("frame", "correct or remove the line"),
        };
        let text = quoted(&first.text);
        first.place.malformed(format!("an XYZ {whole} starts with the number of atoms, not {text}; {advice}"))
    })?;
    check_count(count)?;
    let Some(comment) = lines.next_line()? else {
        return if count == 0 { Ok(Some(Particles::none())) } else { Err(too_few_atoms(count, 0)) };
    };
    let frame = Frame::parse(&comment.text).map_err(|fault| comment.place.malformed(fault))?;

    let mut properties = PropertyColumns::new(frame.placed.iter().filter(|placed| needs.has(placed.0)).cloned());
    let (mut coordinates, mut warnings) = (Vec::new(), Vec::new());
    let mut species = frame.species.filter(|_| needs.species).map(|column| (column, Species::default()));
    let mut last_column = LastColumn::default();
    let mut narrowest = None;
    for found in 0..count {
        let Some(line) = lines.next_filled()? else {
            ensure!(
                found + 1 < count || !frame.is_atom(&comment),
                "line {} holds an atom in place of the comment; add a comment line, or else the file is truncated",
                comment.place.number
            );
            return Err(too_few_atoms(count, found));
        };
        let fields: Vec<&str> = words(&line.text).collect();
        if fields.len() == 1 && line.place.ended && fields[0].parse::<u64>().is_ok() {
            return Err(too_few_atoms(count, found).context(format!("line {} starts a frame", line.place.number)));
        }
        // Columns that nothing declares are optional, but losing one at the very end shows a cut.
        let width = narrowest.filter(|_| !line.place.ended).unwrap_or(frame.width);
        if fields.len() < width {
            return Err(line.place.malformed(format!(
                "an atom needs {width} values with spaces between them, but {} has {}",
                quoted(&line.text),
                fields.len()
            )));
        }
        narrowest = Some(fields.len().min(narrowest.unwrap_or(usize::MAX)));
        line.place.push_position(&fields[frame.x..][..3], &mut coordinates)?;
        properties.push(&fields, line.place)?;
        if let Some((column, species)) = &mut species {
            species.push(fields[*column]);
        }
        warnings.extend(last_column.check(&fields, line.place)?);
    }
    if let Some(line) = lines.next_filled()? {
        ensure!(
            !frame.is_atom(&line),
            "line {} holds an atom beyond the {count} that the file declares; correct the count",
            line.place.number
        );
        lines.put_back(line);
    }
    let mut particles = Particles::new(Numbers::F64(coordinates), 3)?;
    if needs.history && narrowest > Some(3 + properties.columns().count()) {
        particles.history.unread.push("other columns, such as the species".into());
    }
    let species = species.map(|(_, species)| species);
    Ok(Some(Particles { properties: properties.finish(), cell: frame.cell, species, warnings, ..particles }))
}

/// What the comment line says.
struct Frame {
    cell: Option<Cell>,
    /// The column of x. Those of y and z follow it.
    x: usize,
    /// The column of the species.
    species: Option<usize>,
    /// The columns of the properties.
    placed: Vec<Placed>,
    /// The number of columns declared, at least `x + 3`.
    width: usize,
}

impl Frame {
    fn parse(comment: &str) -> Result<Self> {
        let pairs = pairs(comment);
        let value = |name: &str| pairs.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|&(_, value)| value);
        let columns = properties(value("Properties").unwrap_or("species:S:1:pos:R:3"))?;
        let vectors = value("Lattice").map(lattice).transpose()?;
        let periodic = value("pbc").map_or(Ok([vectors.is_some(); 3]), pbc)?;
        let cell = if periodic.contains(&true) {
            let vectors = vectors.context("pbc marks an axis as periodic, but there is no Lattice; add one")?;
            Some(Cell { vectors, periodic })
        } else {
            vectors.filter(|&vectors| vectors != [[0.0; 3]; 3]).map(|vectors| Cell { vectors, periodic })
        };
        Ok(Self { cell, ..columns })
    }

    fn is_atom(&self, line: &Line) -> bool {
        !line.text.starts_with('#') && words(&line.text).skip(self.x).take(3).filter_map(number).count() == 3
    }
}

/// A frame without a cell, from triples such as `species:S:1:pos:R:3`.
fn properties(text: &str) -> Result<Frame> {
    let fault = |rule| anyhow!("Properties is {}, but it must {rule}, as in species:S:1:pos:R:3", quoted(text));
    let (mut x, mut placed, mut width) = (None, Vec::<Placed>::new(), 0_usize);
    let mut species = [None; SPECIES_NAMES.len()];
    for triple in text.split(':').collect::<Vec<_>>().chunks(3) {
        let columns = triple.get(2).and_then(|count| count.parse::<u16>().ok());
        let columns = columns.ok_or_else(|| fault("give a name, a type and a count for each property"))?;
        if columns == 3 && ["pos", "positions"].iter().any(|name| name.eq_ignore_ascii_case(triple[0])) {
            x = x.or(Some(width));
        } else if let Some(rank) = SPECIES_NAMES.iter().position(|name| name.eq_ignore_ascii_case(triple[0])) {
            species[rank] = species[rank].or((columns == 1).then_some(width));
        } else if let Some(&(_, property)) = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(triple[0]))
            && property.roles().len() == usize::from(columns)
            && placed.iter().all(|&(other, _)| other != property)
        {
            placed.push((property, (width..).take(columns.into()).map(Some).collect()));
        }
        width += usize::from(columns);
    }
    let x = x.ok_or_else(|| fault("list pos with 3 columns"))?;
    Ok(Frame { cell: None, x, species: species.into_iter().flatten().next(), placed, width })
}

fn lattice(text: &str) -> Result<[[f64; 3]; 3]> {
    // Commas that leave every word a number are decimal commas.
    let spaced: Option<Vec<f64>> = text.split_whitespace().map(number).collect();
    let values = spaced.or_else(|| items(text).map(number).collect());
    let values = values.filter(|values| values.iter().all(|value| value.is_finite()));
    let values = values.with_context(|| format!("Lattice is {}, but it must hold finite numbers", quoted(text)))?;
    ensure!(
        values.len() == 9,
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
        Some(&[a, b, c]) => Ok([a, b, c]),
        _ => bail!("pbc is {}, but it needs a T or an F for each axis, in quotes, as in \"T T F\"", quoted(text)),
    }
}

/// The items of a list such as `1 2`, `{1 2}` or `[[1, 2], [3, 4]]`.
fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| letter.is_whitespace() || "[]{},".contains(letter)).filter(|item| !item.is_empty())
}

/// The `key=value` pairs of a comment. Other words are passed over.
fn pairs(comment: &str) -> Vec<(&str, &str)> {
    let mut pairs = Vec::new();
    let mut rest = comment.trim_start();
    while !rest.is_empty() {
        let (key, after) = take(rest, &[('"', '"')], |letter| letter.is_whitespace() || letter == '=');
        rest = after.trim_start();
        if let Some(after) = rest.strip_prefix('=') {
            let spaced = after.trim_start();
            let (value, after_value) =
                take(spaced, &[('"', '"'), ('\'', '\''), ('[', ']'), ('{', '}')], char::is_whitespace);
            // In `name= Lattice="..."` the first value is empty.
            let is_next_pair = spaced.len() < after.len() && value.contains('=') && spaced.starts_with(value);
            rest = if is_next_pair { spaced } else { after_value.trim_start() };
            pairs.push((key.trim_start_matches(['#', ',', ';']), if is_next_pair { "" } else { value }));
        }
    }
    pairs
}

/// The values of an atom's line. One in double quotes may hold spaces.
fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let text = Some(rest.trim_start()).filter(|text| !text.is_empty())?;
        let word;
        (word, rest) = take(text, &[('"', '"')], char::is_whitespace);
        Some(word)
    })
}

/// Splits off what the first pair of `brackets` encloses or, if `text` starts with none, all up to a `stop`.
fn take<'a>(text: &'a str, brackets: &[(char, char)], stop: impl Fn(char) -> bool) -> (&'a str, &'a str) {
    if let Some(&(open, close)) = brackets.iter().find(|(open, _)| text.starts_with(*open)) {
        let (mut depth, mut escaped) = (1_usize, false);
        for (at, letter) in text.char_indices().skip(1) {
            if !escaped && letter == close {
                depth -= 1;
            } else if !escaped && letter == open {
                depth += 1;
            }
            if depth == 0 {
                return (&text[1..at], &text[at + 1..]);
            }
            escaped = !escaped && letter == '\\';
        }
    }
    text.split_at(text.find(stop).unwrap_or(text.len()))
}
