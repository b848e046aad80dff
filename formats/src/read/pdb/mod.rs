//! The Protein Data Bank's format: which records make a frame, and which `CRYST1` is its cell.

mod atoms;
mod cell;

use self::atoms::{Atoms, Repeat};
use crate::error::{Cause, Result, bail, ensure, truncated};
use crate::frame::{Cell, Frame};
use crate::options::Options;
use crate::text::{Line, Lines, ipi};

/// Reads one frame after another. An `END` or `ENDMDL` record ends a frame, and so does the start of the next.
pub struct Frames<'a> {
    lines: Lines<'a>,
    options: Options,
    /// The latest cell, which holds until another `CRYST1`.
    cell: Option<Cell>,
    /// From the cell's unit to that of the positions.
    cell_scale: f64,
    /// Whether any `CRYST1` stood before the atoms of its frame. Otherwise each belongs to the atoms above it.
    cells_lead: bool,
    /// The frames so far that were followed by their `CRYST1`.
    trailing_cells: u64,
    /// What ended the frame before, and the number of its atom records.
    previous: Option<(Close, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Close {
    EndOfModel,
    EndOfEntry,
    NextFrame,
    EndOfFile,
}

/// What the records of one frame hold.
struct Records {
    atoms: Atoms,
    has_cell: bool,
    /// A model must be closed, and so must an entry of the archive, which alone has an EXPDTA record.
    needs_end: bool,
    /// Whether there is more than may follow a file's last frame.
    has_begun: bool,
}

/// Records that may stand between a frame's atoms and its end.
const TRAILERS: [&str; 3] = ["TER", "CONECT", "MASTER"];

impl<'a> Frames<'a> {
    pub fn new(lines: Lines<'a>, options: Options) -> Self {
        Self { lines, options, cell: None, cell_scale: 1.0, cells_lead: false, trailing_cells: 0, previous: None }
    }

    /// The next frame, or `None` at the end of the file.
    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        let mut records =
            Records { atoms: Atoms::new(&self.options), has_cell: false, needs_end: false, has_begun: false };
        let close = self.read_records(&mut records)?;
        if close == Close::EndOfFile && !records.has_begun {
            return Ok(None);
        }
        if matches!(close, Close::NextFrame | Close::EndOfFile) {
            self.check_unclosed(&records, close)?;
        } else if !self.cells_lead && !records.has_cell {
            self.read_trailing_cell(&mut records, close)?;
        }
        ensure!(
            records.has_cell || self.cells_lead || self.trailing_cells < 2,
            Cause::Ambiguous,
            "a CRYST1 follows each model but this one, so it is unclear which has which; put each before its model"
        );
        self.previous = Some((close, records.atoms.records()));
        let doubt = (close == Close::EndOfFile).then(|| "there is no END record; the file is taken as complete".into());
        Ok(Some(Frame { cell: self.cell, warnings: Vec::from_iter(doubt), ..records.atoms.finish()? }))
    }

    /// Refuses a frame that no record ends, where that shows a cut.
    fn check_unclosed(&self, records: &Records, close: Close) -> Result<()> {
        let count = records.atoms.records();
        ensure!(
            count > 0 || self.previous.is_some(),
            Cause::UnknownFormat,
            "there is no ATOM, HETATM or END record: the file is truncated, or not PDB"
        );
        let advice = if records.has_cell { ", and put each CRYST1 before its model" } else { "" };
        ensure!(count > 0, truncated("it stops before the atoms"), ", or remove its last records{advice}");
        let is_whole = match (self.previous, close) {
            (None, _) => close == Close::NextFrame || !records.needs_end,
            (Some((Close::NextFrame, before)), _) => count >= before || !records.needs_end,
            (Some((_, before)), _) => count >= before && close == Close::NextFrame,
        };
        ensure!(is_whole, truncated("no ENDMDL or END follows the atoms"), ", or add one");
        Ok(())
    }

    fn read_records(&mut self, records: &mut Records) -> Result<Close> {
        let is_first = self.previous.is_none();
        let (mut shortest_atom, mut repeat) = (None, Repeat::default());
        while let Some(line) = self.lines.next_filled()? {
            let (length, record) = (line.text.trim_end().len(), name_of(&line));
            let has_atoms = records.atoms.records() > 0;
            let is_whole = match record.as_str() {
                "END" if is_first || has_atoms || records.needs_end => return Ok(Close::EndOfEntry),
                "ENDMDL" if is_first || has_atoms || records.needs_end => return Ok(Close::EndOfModel),
                // The end of a file whose last model is closed already. Another file may be joined to it.
                "END" | "ENDMDL" => {
                    records.has_begun = false;
                    continue;
                }
                name if has_atoms && (name == "MODEL" || (name == "CRYST" && self.starts_frame(&line)?)) => {
                    self.lines.put_back(line);
                    return Ok(Close::NextFrame);
                }
                "MODEL" | "EXPDTA" => {
                    records.needs_end = true;
                    false
                }
                "CRYST" => {
                    self.cells_lead |= !has_atoms;
                    self.set_cell(&line, records)?;
                    true
                }
                "TITLE" if line.text.contains("cell{") => {
                    self.cell_scale =
                        ipi::cell_scale(&line.text, "angstrom").map_err(|error| line.location.locate(error))?;
                    false
                }
                name if is_atom(name) => {
                    records.atoms.push(&line, &self.options)?;
                    ensure!(
                        records.needs_end || !repeat.is_at(&line),
                        Cause::Ambiguous.in_line(line.location.number),
                        "the first atom comes again, in the next frame or in a copy of its molecule; put each frame, \
                         or the only one, between MODEL and ENDMDL"
                    );
                    let is_whole = shortest_atom.is_none_or(|shortest| length >= shortest);
                    shortest_atom = Some(length.min(shortest_atom.unwrap_or(length)));
                    is_whole
                }
                "ANISOU" => length >= 70,
                "" if !line.text.trim_start().starts_with('#') => {
                    bail!(line.location, "{} does not start with a record's name; correct or remove it", line.quoted());
                }
                name => name == "REMARK" || TRAILERS.contains(&name),
            };
            if !is_whole && !line.location.ended {
                bail!(line.location, "{} is not a whole record; get the whole file", line.quoted());
            }
            records.has_begun |= is_first || !(record.is_empty() || TRAILERS.contains(&record.as_str()));
        }
        Ok(Close::EndOfFile)
    }

    fn set_cell(&mut self, line: &Line, records: &mut Records) -> Result<()> {
        self.cell = cell::read(line, self.cell_scale, self.options.check_symmetry)
            .map_err(|error| line.location.locate(error))?;
        self.trailing_cells += u64::from(!self.cells_lead);
        records.has_cell = true;
        Ok(())
    }

    /// Whether `cryst1`, which follows atoms that no record has ended, belongs to the next frame.
    fn starts_frame(&mut self, cryst1: &Line) -> Result<bool> {
        let next = self.peek()?;
        ensure!(
            self.cells_lead || !next.as_deref().is_some_and(is_atom),
            Cause::Ambiguous.in_line(cryst1.location.number),
            "CRYST1 stands between atoms, so it is unclear whose cell it is; put it before its atoms, and end each \
             frame with END"
        );
        Ok(self.cells_lead && !matches!(next.as_deref(), Some("END" | "ENDMDL")))
    }

    /// Reads a `CRYST1` that follows the end of a frame, unless it starts another entry.
    fn read_trailing_cell(&mut self, records: &mut Records, close: Close) -> Result<()> {
        let mut is_entry_over = close == Close::EndOfEntry;
        while self.peek()?.as_deref() == Some("END") {
            is_entry_over = self.lines.next_filled()?.is_some();
        }
        let Some(line) = self.lines.next_filled()? else { return Ok(()) };
        if name_of(&line) == "CRYST" && (!is_entry_over || self.peek()?.is_none_or(|name| name == "END")) {
            return self.set_cell(&line, records);
        }
        self.lines.put_back(line);
        Ok(())
    }

    /// The name of the next record, after passing over those that say nothing of frames.
    fn peek(&mut self) -> Result<Option<String>> {
        while let Some(line) = self.lines.next_filled()? {
            let name = name_of(&line);
            if !(TRAILERS.contains(&name.as_str()) || (name == "REMARK" && line.location.ended)) {
                self.lines.put_back(line);
                return Ok(Some(name));
            }
        }
        Ok(None)
    }
}

/// The letters that a record starts with, in upper case.
fn name_of(line: &Line) -> String {
    let name = line.text.trim_start().split(|letter: char| !letter.is_ascii_alphabetic()).next();
    name.unwrap_or_default().to_ascii_uppercase()
}

/// Serial numbers above 99,999 may start with a letter, which then touches the record's name.
fn is_atom(name: &str) -> bool {
    name == "ATOM" || name.starts_with("HETATM")
}
