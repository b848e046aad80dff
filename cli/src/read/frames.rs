//! All frames of a file, one at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::text::Lines;
use super::{Format, Needs, Visit, gro, npy, npz, open, pdb, table, tipsy, xyz};
use crate::columns::Columns;
use crate::particles::{Particles, Precision};

/// An open file whose frames have not been read.
pub struct Trajectory<'a> {
    path: &'a Path,
    file: File,
    format: Format,
    columns: Option<&'a Columns>,
    needs: Needs,
    precision: Option<Precision>,
}

impl<'a> Trajectory<'a> {
    /// Chooses the format as [`read`](super::read) does. The precision is by default that of each frame.
    pub fn open(
        path: &'a Path,
        columns: Option<&'a Columns>,
        needs: Needs,
        precision: Option<Precision>,
    ) -> Result<Self> {
        let (file, format) = open(path, columns).with_context(|| path.display().to_string())?;
        Ok(Self { path, file, format, columns, needs: Needs { every_frame: true, ..needs }, precision })
    }

    /// Calls `visit` with each frame and the fraction of the file that has been read, which a pipe cannot tell.
    ///
    /// Errors, also those of `visit`, start with the path and, after the first frame, the frame's number from 1.
    pub fn each_frame(self, mut visit: impl FnMut(Particles, Option<f64>) -> Result<()>) -> Result<()> {
        let Self { path, file, format, columns, needs, precision } = self;
        let mut done = 0_u64;
        let mut read = || {
            // Both handles share one position.
            let (mut gauge, length) = (file.try_clone()?, file.metadata()?.len());
            read_frames(file.try_clone()?, format, columns, needs, &mut |mut frame| {
                if needs.species && frame.species.is_none() && frame.count() > 0 {
                    bail!("--species needs a species for each particle, but the file gives none; {}", advice(format));
                }
                frame.convert(precision.unwrap_or(frame.coordinates.precision()))?;
                let position = gauge.stream_position().ok().filter(|_| length > 0);
                visit(frame, position.map(|bytes| bytes as f64 / length as f64))?;
                done += 1;
                Ok(())
            })
        };
        read().with_context(|| match done {
            0 => path.display().to_string(),
            _ => format!("{}: frame {}", path.display(), done + 1),
        })
    }
}

fn read_frames(file: File, format: Format, columns: Option<&Columns>, needs: Needs, visit: Visit) -> Result<()> {
    fn drain(mut next: impl FnMut() -> Result<Option<Particles>>, visit: Visit) -> Result<()> {
        std::iter::from_fn(|| next().transpose()).try_for_each(|frame| visit(frame?))
    }
    match format {
        Format::Xyz => {
            let mut lines = Lines::new(file);
            drain(|| xyz::next_frame(&mut lines, needs), visit)
        }
        Format::Gro => {
            let mut lines = Lines::new(file);
            drain(|| gro::next_frame(&mut lines, needs), visit)
        }
        Format::Pdb => {
            let mut frames = pdb::Frames::new(file);
            drain(|| frames.next_frame(needs), visit)
        }
        Format::Tipsy => {
            let mut source = BufReader::new(file);
            drain(|| (!source.fill_buf()?.is_empty()).then(|| tipsy::next_frame(&mut source, needs)).transpose(), visit)
        }
        Format::Npy => npy::each_frame(file, columns, needs, visit),
        Format::Npz => npz::each_frame(file, needs, visit),
        Format::Table => visit(table::read(file, columns, needs)?),
    }
}

/// How to give a file species.
fn advice(format: Format) -> &'static str {
    match format {
        Format::Xyz => "declare their column in Properties, as in species:S:1:pos:R:3",
        Format::Npy => "name their column with --columns, such as x,y,z,species",
        Format::Npz => "save a number for each in an array named species",
        Format::Table => "name their column species, in the header or with --columns",
        Format::Gro | Format::Pdb | Format::Tipsy => "convert it to a table or an XYZ file with species",
    }
}
