//! LAMMPS's text dumps of the styles `atom` and `custom`. A frame is a series of items, and its atoms come last.

mod atoms;
mod bounds;
mod items;
mod layout;

use self::bounds::Bounds;
use self::items::{item, unsigned, value};
use self::layout::Layout;
use crate::error::{Cause, Result, bail, ensure, error, truncated};
use crate::frame::{Frame, check_count};
use crate::options::Options;
use crate::text::{Lines, number};

/// Whether `bytes` start as a dump does.
pub fn starts(bytes: &[u8]) -> bool {
    let words = Lines::new(Box::new(bytes)).next_filled().ok().flatten().as_ref().and_then(item).unwrap_or_default();
    matches!(&words[..], [name] if ["timestep", "time", "units"].contains(&name.as_str()))
}

/// The next frame, or `None` at the end of the file.
pub fn next_frame(lines: &mut Lines, options: &Options) -> Result<Option<Frame>> {
    let (mut count, mut bounds, mut time) = (None, None, None);
    let (mut seen, mut is_unknown) = (Vec::new(), false);
    while let Some(line) = lines.next_filled()? {
        let location = line.location;
        let Some(words) = item(&line) else {
            ensure!(
                is_unknown,
                location,
                "{} stands where a LAMMPS dump has an item such as ITEM: TIMESTEP; correct or remove the line, \
                 or have LAMMPS write this file with dump atom or dump custom",
                line.quoted()
            );
            continue;
        };
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        ensure!(location.ended, location, "nothing follows {}; get the whole file", line.quoted());
        is_unknown = false;
        let name = match words[..] {
            ["timestep", ..] => value(lines, "TIMESTEP", |text| number(text).map(drop)).map(|()| "TIMESTEP")?,
            ["units", ..] => value(lines, "UNITS", |_| Some(())).map(|()| "UNITS")?,
            ["time", ..] => {
                time = Some(value(lines, "TIME", number)?);
                "TIME"
            }
            ["number", "of", "atoms", ..] => {
                count = Some(check_count(value(lines, "NUMBER OF ATOMS", unsigned)?)?);
                "NUMBER OF ATOMS"
            }
            ["number", "of", ..] => bail!(
                Cause::Missing.in_line(location.number),
                "a dump with {} holds no atoms; have LAMMPS write one with dump atom or dump custom",
                line.quoted()
            ),
            ["box", "bounds", ..] => {
                bounds = Some(Bounds::read(&words[2..], location, lines)?);
                "BOX BOUNDS"
            }
            ["atoms", ..] => {
                let lack = |name| error!(location, "no ITEM: {name} comes before the atoms; add one");
                let count = count.ok_or_else(|| lack("NUMBER OF ATOMS"))?;
                let bounds = bounds.ok_or_else(|| lack("BOX BOUNDS"))?;
                let layout = Layout::new(&words[1..], &bounds, options).map_err(|error| location.locate(error))?;
                let mut particles = atoms::read(lines, count, &layout, &bounds, options)?;
                particles.history.time = time.filter(|_| options.history);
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
    if seen.is_empty() && !is_unknown { Ok(None) } else { Err(truncated("it stops before ITEM: ATOMS")) }
}
