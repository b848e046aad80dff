//! LAMMPS's text dumps of the styles `atom` and `custom`. A frame is a series of items, and its atoms come last.

mod atoms;
mod bounds;
mod items;
mod layout;

use std::io::Read;

use self::bounds::Bounds;
use self::items::whole_number;
use self::items::{item, value};
use self::layout::Layout;
use crate::error::{Cause, Result, bail, quoted};
use crate::frame::{Frame, check_count};
use crate::options::Needs;
use crate::options::columns::Columns;
use crate::text::lines::{Lines, number};

/// Whether `bytes` start as a dump does.
pub fn starts(bytes: &[u8]) -> bool {
    let words = Lines::new(bytes).next_filled().ok().flatten().as_ref().and_then(item).unwrap_or_default();
    matches!(&words[..], [name] if ["timestep", "time", "units"].contains(&name.as_str()))
}

/// The next frame, or `None` at the end of the file. `columns` overrides the names of the atoms' columns.
pub fn next_frame(lines: &mut Lines<impl Read>, columns: Option<&Columns>, needs: Needs) -> Result<Option<Frame>> {
    let (mut count, mut bounds, mut time) = (None, None, None);
    let (mut seen, mut is_unknown) = (Vec::new(), false);
    while let Some(line) = lines.next_filled()? {
        let Some(words) = item(&line) else {
            if is_unknown {
                continue;
            }
            return Err(line.location.malformed(format!(
                "{} stands where a LAMMPS dump has an item such as ITEM: TIMESTEP; correct or remove the line, \
                 or have LAMMPS write this file with dump atom or dump custom",
                quoted(&line.text)
            )));
        };
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let location = line.location;
        if !location.ended {
            return Err(location.malformed(format!("nothing follows {}; get the whole file", quoted(&line.text))));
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
                Cause::Missing.in_line(location.number),
                "a dump with {} holds no atoms; have LAMMPS write one with dump atom or dump custom",
                quoted(&line.text)
            ),
            ["box", "bounds", ..] => {
                bounds = Some(Bounds::read(&words[2..], location, lines)?);
                "BOX BOUNDS"
            }
            ["atoms", ..] => {
                let lack = |name| location.malformed(format!("no ITEM: {name} comes before the atoms; add one"));
                let count = count.ok_or_else(|| lack("NUMBER OF ATOMS"))?;
                let bounds = bounds.ok_or_else(|| lack("BOX BOUNDS"))?;
                let layout =
                    Layout::new(&words[1..], columns, &bounds, needs).map_err(|error| location.locate(error))?;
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
                Cause::Truncated.in_line(location.number),
                "a second ITEM: {name} comes before the atoms, so the frame is truncated; remove what is left of it"
            );
        }
        seen.push(name);
    }
    if seen.is_empty() && !is_unknown {
        return Ok(None);
    }
    bail!(Cause::Truncated, "the file is truncated: it stops before ITEM: ATOMS; get the whole file")
}
