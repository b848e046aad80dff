//! A reader for each format, and the choice among them.

pub mod beside;
mod gro;
mod lammps;
mod npy;
mod npz;
mod pdb;
pub mod source;
mod table;
mod tipsy;
mod xyz;

use std::fs::File;
use std::io::{Read, Seek};
use std::iter::{from_fn, once};
use std::path::{Path, PathBuf};

use self::source::Source;
use crate::bytes::{is_stdin, read_up_to};
use crate::error::{Cause, Result, Setting, ensure, error};
use crate::frame::Frame;
use crate::frame::format::{Ending, Format, known_endings};
use crate::options::columns::Columns;
use crate::options::index::FrameIndex;
use crate::options::{Choices, Needs};
use crate::text::lines::Lines;
use crate::text::names;

/// Frames in the order of their file. Nothing after an error is meaningful.
pub type Stream<'a> = Box<dyn Iterator<Item = Result<Frame>> + 'a>;

/// Opens a file, and finds its format from the choices, its ending and its start.
pub fn open(path: &Path, choices: &Choices) -> Result<(Source, Format)> {
    let Ending { format, is_gzip } = Ending::new(path, choices.format);
    let (source, start) = Source::open(path, is_gzip, choices.progress)?;
    // Simulations name their snapshots by step, and their dumps anything at all.
    let format = match format {
        None | Some(Format::Table) if choices.format.is_none() && lammps::starts(&start) => Format::Lammps,
        Some(format) => format,
        None if choices.columns.is_some() => Format::Table,
        None if tipsy::starts(&start) => Format::Tipsy,
        None => {
            let fault = if is_stdin(path) { "there is no ending to name the" } else { "its ending names no known" };
            let error = error!(Cause::UnknownFormat, "{fault} format; pass ");
            return Err(error.naming(Setting::Format, &format!(" with one of {}", known_endings())));
        }
    };
    ensure!(
        choices.columns.is_none() || matches!(format, Format::Table | Format::Npy | Format::Lammps),
        Cause::Conflict
            .naming(Setting::Columns, " is for tables, LAMMPS dumps and .npy files; leave it out, or pass ")
            .naming(Setting::Format, " txt if this is a table")
    );
    Ok((source, format))
}

/// All frames of a source.
pub fn all(source: Source, format: Format, columns: Option<Columns>, needs: Needs) -> Result<Stream<'static>> {
    if format == Format::Npz {
        return Ok(each(npz::Frames::new(source.into_seekable()?, needs)?, npz::Frames::next_frame));
    }
    Ok(stream(source.folder.clone(), source, format, columns, needs, true))
}

/// The chosen frame, or else the first, of the source that was opened from `path`.
pub fn one(path: &Path, mut source: Source, format: Format, choices: &Choices, needs: Needs) -> Result<Frame> {
    if format == Format::Npz {
        return npz::read(source.into_seekable()?, choices.frame, needs);
    }
    let (folder, mut frame) = (source.folder.clone(), choices.frame.unwrap_or(FrameIndex::FIRST));
    // Counting first takes a second pass, but holds one frame instead of many.
    if frame.held() > 1 && source.can_repeat() {
        let count_one = |count, frame: Result<_>| frame.map(|_| count + 1).map_err(|error| error.in_frame(count));
        frame = frame.among(all(source, format, choices.columns.clone(), Needs::default())?.try_fold(0, count_one)?)?;
        source = open(path, choices)?.0;
    }
    let (found, count) =
        frame.pick(stream(folder, &mut source, format, choices.columns.clone(), needs, choices.frame.is_some()))?;
    source.finish()?;
    found.or(choices.frame.is_none().then(Frame::none)).ok_or_else(|| frame.absent(count))
}

/// The frames of a file in `folder` that is read from front to back. An array with three axes counts only if it
/// `may_stack` them.
fn stream<'a>(
    folder: Option<PathBuf>,
    bytes: impl Read + 'a,
    format: Format,
    columns: Option<Columns>,
    needs: Needs,
    may_stack: bool,
) -> Stream<'a> {
    // Each reader is compiled once.
    let bytes: Box<dyn Read + 'a> = Box::new(bytes);
    match format {
        Format::Xyz => each(Lines::new(bytes), move |lines| xyz::next_frame(lines, needs)),
        Format::Gro => each(Lines::new(bytes), move |lines| gro::next_frame(lines, needs)),
        Format::Pdb => each(pdb::Frames::new(bytes), move |frames| frames.next_frame(needs)),
        Format::Lammps => each(Lines::new(bytes), move |lines| lammps::next_frame(lines, columns.as_ref(), needs)),
        Format::Tipsy => each(tipsy::Frames::new(folder, bytes), move |frames| frames.next_frame(needs)),
        Format::Npy => {
            each(npy::Frames::new(bytes, may_stack), move |frames| frames.next_frame(columns.as_ref(), needs))
        }
        Format::Table => Box::new(once(table::read(bytes, columns.as_ref(), needs))),
        Format::Npz => unreachable!("an archive starts at its index, which comes last"),
    }
}

fn each<'a, S: 'a>(mut state: S, mut next: impl FnMut(&mut S) -> Result<Option<Frame>> + 'a) -> Stream<'a> {
    Box::new(from_fn(move || next(&mut state).transpose()))
}

/// Whether the file at `path` holds particles in a format that snapshots have, whatever its name.
pub fn is_snapshot(path: &Path) -> bool {
    let is_snapshot = || -> Result<bool> {
        let mut file = File::open(path)?;
        let start = read_up_to(&mut file, 1 << 12)?;
        if start.starts_with(b"PK") {
            file.rewind()?;
            return Ok(npz::has_positions(Box::new(file)));
        }
        let text = String::from_utf8_lossy(&start);
        let header: Vec<String> = text.lines().next().unwrap_or_default().split(',').map(String::from).collect();
        Ok(tipsy::starts(&start) || names::roles(&header).contains(&Some("x")))
    };
    path.is_file() && is_snapshot().unwrap_or(false)
}
