//! The frames of a file, one at a time.

use std::iter::{from_fn, once};
use std::path::Path;

use anyhow::{Context, Result};

use super::format::Format;
use super::pick::in_frame;
use super::source::{Source, shown};
use super::text::Lines;
use super::{Choices, Needs, check, gro, lammps, npy, npz, pdb, read_one, table, tipsy, xyz};
use crate::columns::Columns;
use crate::particles::{Particles, Precision};

/// An open file whose frames have not been read.
pub struct Trajectory<'a> {
    path: &'a Path,
    source: Source,
    choices: Choices,
    needs: Needs,
    precision: Option<Precision>,
}

impl<'a> Trajectory<'a> {
    /// Chooses the format as [`read`](super::read) does. The precision is by default that of each frame.
    pub fn open(path: &'a Path, choices: Choices, needs: Needs, precision: Option<Precision>) -> Result<Self> {
        let source = Source::open(path, &choices).with_context(|| shown(path))?;
        Ok(Self { path, source, choices, needs, precision })
    }

    /// Calls `visit` with each frame, or only with the one that was chosen, and with the fraction of the file that has
    /// been read, if that is known.
    ///
    /// Errors, also those of `visit`, start with the path and, after the first frame, the frame's number.
    pub fn each_frame(self, mut visit: impl FnMut(Particles, Option<f64>) -> Result<()>) -> Result<()> {
        let Self { path, mut source, choices, needs, precision } = self;
        let (format, mut gauge, mut done) = (source.format, source.gauge()?, 0);
        let mut visit = |mut frame: Particles| {
            check(&frame, format, needs)?;
            frame.convert(precision.unwrap_or(frame.coordinates.precision()))?;
            visit(frame, gauge())?;
            done += 1;
            Ok(())
        };
        let outcome = match format {
            _ if choices.frame.is_some() => read_one(path, source, &choices, needs).and_then(visit),
            Format::Npz => source.into_seekable().and_then(|bytes| npz::each_frame(bytes, needs, visit)),
            _ => stream(&mut source, choices.columns.as_ref(), needs, true).try_for_each(|frame| visit(frame?)),
        };
        outcome.map_err(|error| in_frame(error, done)).with_context(|| shown(path))
    }
}

/// The frames of a file that is read from front to back. An array with three axes counts only if it `may_stack` them.
pub(super) fn stream<'a>(
    source: &'a mut Source,
    columns: Option<&'a Columns>,
    needs: Needs,
    may_stack: bool,
) -> Box<dyn Iterator<Item = Result<Particles>> + 'a> {
    fn each<'a, S: 'a>(
        mut state: S,
        mut next: impl FnMut(&mut S) -> Result<Option<Particles>> + 'a,
    ) -> Box<dyn Iterator<Item = Result<Particles>> + 'a> {
        Box::new(from_fn(move || next(&mut state).transpose()))
    }
    match source.format {
        Format::Xyz => each(Lines::new(source), move |lines| xyz::next_frame(lines, needs)),
        Format::Gro => each(Lines::new(source), move |lines| gro::next_frame(lines, needs)),
        Format::Pdb => each(pdb::Frames::new(source), move |frames| frames.next_frame(needs)),
        Format::Lammps => each(Lines::new(source), move |lines| lammps::next_frame(lines, columns, needs)),
        Format::Tipsy => {
            each(tipsy::Frames::new(source.folder.clone(), source), move |frames| frames.next_frame(needs))
        }
        Format::Npy => each(npy::Frames::new(source, may_stack), move |frames| frames.next_frame(columns, needs)),
        Format::Table => Box::new(once(table::read(source, columns, needs))),
        Format::Npz => unreachable!("an archive starts at its index, which comes last"),
    }
}
