//! LAMMPS's text dumps of the styles `atom` and `custom`. A frame is a series of items, and its atoms come last.

mod atoms;
mod bounds;
mod layout;

use std::io::Read;

use anyhow::{Context, Result, bail};

use self::bounds::Bounds;
use self::layout::Layout;
use super::text::{Line, Lines, number, quoted};
use super::{Needs, check_count, ids};
use crate::columns::Columns;
use crate::particles::Particles;

const ITEM: &str = "ITEM:";

/// Whether `bytes` start as a dump does.
pub fn starts(bytes: &[u8]) -> bool {
    let words = Lines::new(bytes).next_filled().ok().flatten().as_ref().and_then(item).unwrap_or_default();
    matches!(&words[..], [name] if ["timestep", "time", "units"].contains(&name.as_str()))
}

/// The words after `ITEM:` in lower case, if the line starts an item.
fn item(line: &Line) -> Option<Vec<String>> {
    let (start, rest) = line.text.trim_start().split_at_checked(ITEM.len())?;
    start.eq_ignore_ascii_case(ITEM).then(|| rest.split_whitespace().map(str::to_ascii_lowercase).collect())
}

/// The next frame, or `None` at the end of the file. `columns` overrides the names of the atoms' columns.
pub fn next_frame(lines: &mut Lines<impl Read>, columns: Option<&Columns>, needs: Needs) -> Result<Option<Particles>> {
    let (mut count, mut bounds, mut time) = (None, None, None);
    let (mut seen, mut is_unknown) = (Vec::new(), false);
    while let Some(line) = lines.next_filled()? {
        let Some(words) = item(&line) else {
            if is_unknown {
                continue;
            }
            return Err(line.place.malformed(format!(
                "{} stands where a LAMMPS dump has an item such as ITEM: TIMESTEP; correct or remove the line, \
                 or have LAMMPS write this file with dump atom or dump custom",
                quoted(&line.text)
            )));
        };
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let place = line.place;
        if !place.ended {
            return Err(place.malformed(format!("nothing follows {}; get the whole file", quoted(&line.text))));
        }
        is_unknown = false;
        let name = match words[..] {
            ["timestep", ..] => value(lines, "TIMESTEP", |text| number(text).map(drop)).map(|()| "TIMESTEP")?,
            ["units", ..] => value(lines, "UNITS", |_| Some(())).map(|()| "UNITS")?,
            ["time", ..] => {
                time = Some(value(lines, "TIME", number)?);
                "TIME"
            }
            ["number", "of", "atoms", ..] => {
                count = Some(check_count(value(lines, "NUMBER OF ATOMS", whole_number)?)?);
                "NUMBER OF ATOMS"
            }
            ["number", "of", ..] => bail!(
                "line {}: a dump with {} holds no atoms; have LAMMPS write one with dump atom or dump custom",
                place.number,
                quoted(&line.text)
            ),
            ["box", "bounds", ..] => {
                bounds = Some(Bounds::read(&words[2..], place, lines)?);
                "BOX BOUNDS"
            }
            ["atoms", ..] => {
                let lack = |name| place.malformed(format!("no ITEM: {name} comes before the atoms; add one"));
                let count = count.ok_or_else(|| lack("NUMBER OF ATOMS"))?;
                let bounds = bounds.ok_or_else(|| lack("BOX BOUNDS"))?;
                let layout =
                    Layout::new(&words[1..], columns, &bounds, needs).map_err(|fault| place.malformed(fault))?;
                let mut particles = atoms::read(lines, count, &layout, &bounds, needs)?;
                particles.history.time = time.filter(|_| needs.history);
                return Ok(Some(particles));
            }
            _ => {
                is_unknown = true;
                continue;
            }
        };
        if seen.contains(&name) {
            bail!(
                "line {}: a second ITEM: {name} comes before the atoms, so the frame is truncated; remove what is \
                 left of it",
                place.number
            );
        }
        seen.push(name);
    }
    if seen.is_empty() && !is_unknown {
        return Ok(None);
    }
    bail!("the file is truncated: it stops before ITEM: ATOMS; get the whole file")
}

/// The next line of the item `name`.
fn line_of(lines: &mut Lines<impl Read>, name: &str) -> Result<Line> {
    lines.next_filled()?.with_context(|| format!("the file is truncated: it stops in ITEM: {name}; get the whole file"))
}

/// What `parse` makes of the first word of the item `name`. Some programs write more after it.
fn value<V>(lines: &mut Lines<impl Read>, name: &str, parse: impl Fn(&str) -> Option<V>) -> Result<V> {
    let line = line_of(lines, name)?;
    line.text.split_whitespace().next().filter(|_| item(&line).is_none()).and_then(parse).ok_or_else(|| {
        line.place.malformed(format!("{} is no value for ITEM: {name}; correct the line", quoted(&line.text)))
    })
}

/// A count or an id.
fn whole_number(text: &str) -> Option<u64> {
    ids::whole_number(text)?.try_into().ok()
}
