//! From a path to its frames.

use std::iter::{FusedIterator, once};
use std::path::Path;

use crate::bytes::shown;
use crate::error::{Context, Result};
use crate::frame::format::{Ending, Format};
use crate::frame::run::Run;
use crate::frame::{Frame, Property};
use crate::options::{Columns, FrameIndex, Options};
use crate::read::source::Metered;
use crate::read::{self, Stream, beside};

/// Reads particle files. By default it takes the positions and the cell, and does not look at the rest.
///
/// A path's ending names its format, and `.gz` after that means gzip. The path `-` is standard input.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reader(Options);

impl Reader {
    /// One with the defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads files as if they had this ending.
    pub fn format(mut self, ending: impl Into<Option<Ending>>) -> Self {
        self.0.format = ending.into();
        self
    }

    /// Gives these roles to the columns of a table, a LAMMPS dump or an `.npy` file, whatever the file calls them.
    pub fn columns(mut self, columns: impl Into<Option<Columns>>) -> Self {
        self.0.columns = columns.into();
        self
    }

    /// Reads only this frame. The frames before it must be valid too, and all of them if it counts from the end.
    pub fn frame(mut self, index: impl Into<Option<FrameIndex>>) -> Self {
        self.0.frame = index.into();
        self
    }

    /// Calls `report` with the share of a file that has been read, if its size is known.
    pub fn progress(mut self, report: fn(f64)) -> Self {
        self.0.progress = Some(report);
        self
    }

    /// Also reads those of these properties that the file has. [`Frame::require`] refuses a frame without one.
    pub fn properties(mut self, properties: &'static [Property]) -> Self {
        self.0.properties = properties;
        self
    }

    /// Whether to read the species too, if the file has them.
    pub fn species(mut self, is_wanted: bool) -> Self {
        self.0.species = is_wanted;
        self
    }

    /// Whether [`Reader::read`] fills the frame's [`History`](crate::History), also from the files beside a snapshot.
    /// The snapshot's run comes with the masses in any case.
    pub fn history(mut self, is_wanted: bool) -> Self {
        self.0.history = is_wanted;
        self
    }

    /// Whether to take every alternate location of a PDB file's atom for a particle, and not only the first.
    pub fn all_conformers(mut self, are_wanted: bool) -> Self {
        self.0.all_conformers = are_wanted;
        self
    }

    /// Whether to refuse a PDB file whose space group implies more atoms than it lists, as a density must.
    pub fn check_symmetry(mut self, is_checked: bool) -> Self {
        self.0.check_symmetry = is_checked;
        self
    }

    /// Reads one frame, by default the first. An empty text file gives no particles, with a warning.
    ///
    /// # Errors
    ///
    /// Any [`Cause`](crate::Cause). The message starts with the path.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Frame> {
        let (path, options) = (path.as_ref(), self.0);
        let read = || -> Result<Frame> {
            let (source, format) = read::open(path, &options)?;
            let mut frame = Frame { format, ..read::one(path, source, format, options)? };
            if options.wants_run()
                && matches!(format, Format::Table | Format::Tipsy)
                && let Some(run) = beside::run(path)?
            {
                let is_other = |own: &Run| format == Format::Table && own.settings.physics() != run.settings.physics();
                let doubt = "its columns give another G or law than the .nearkin.json file beside it, which is used";
                frame.warnings.extend(frame.history.run.as_ref().is_some_and(is_other).then(|| doubt.into()));
                (frame.history.run, frame.history.lacks_constant) = (Some(run), false);
            }
            if options.history && format == Format::Tipsy {
                frame.history.ids = beside::tipsy_ids(path, frame.count())?;
            }
            frame.warnings.extend((frame.count() == 0).then(|| "the file holds no particles".into()));
            Ok(frame)
        };
        read().context(shown(path))
    }

    /// Opens a file to read its frames one at a time, or only the one that was chosen.
    ///
    /// # Errors
    ///
    /// If the file cannot be opened, or its format is unknown. Other errors may come from here or from the iterator.
    pub fn frames(&self, path: impl AsRef<Path>) -> Result<Frames> {
        let (path, options) = (path.as_ref(), Options { history: false, ..self.0 });
        let open = || -> Result<Frames> {
            let (source, format) = read::open(path, &options)?;
            let file = source.file.clone();
            let stream: Stream = match options.frame {
                Some(_) => Box::new(once(Ok(read::one(path, source, format, options)?))),
                None => read::all(path, source, format, options)?,
            };
            Ok(Frames { stream: Some(stream), format, name: shown(path), file, done: 0 })
        };
        open().context(shown(path))
    }
}

/// An iterator over the frames of a file, which holds one at a time. It ends after an error, whose message starts
/// with the path and, after the first frame, the frame's number.
pub struct Frames {
    stream: Option<Stream<'static>>,
    format: Format,
    name: String,
    file: Option<Metered>,
    done: u64,
}

impl Frames {
    /// The share of the file that has been read, which a pipe cannot tell.
    pub fn share_read(&self) -> Option<f64> {
        self.file.as_ref()?.share_read()
    }
}

impl Iterator for Frames {
    type Item = Result<Frame>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut stream = self.stream.take()?;
        Some(match stream.next()? {
            Ok(frame) => {
                (self.stream, self.done) = (Some(stream), self.done + 1);
                Ok(Frame { format: self.format, ..frame })
            }
            Err(error) => Err(error.in_frame(self.done).within(&self.name)),
        })
    }
}

impl FusedIterator for Frames {}
