//! What the caller says about a file, and asks of it.

pub mod columns;
pub mod index;

use self::columns::Columns;
use self::index::FrameIndex;
use crate::frame::format::Ending;
use crate::frame::property::Property;

/// What the caller says about a file.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// Overrides the file's own ending.
    pub format: Option<Ending>,
    /// Overrides the file's own names for its columns.
    pub columns: Option<Columns>,
    /// The one frame to read.
    pub frame: Option<FrameIndex>,
    /// Hears which share of the file has been read, if its size is known.
    pub progress: Option<fn(f64)>,
}

/// What is wanted beyond positions. The rest of a file is not looked at. `Reader` describes each field.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    pub properties: &'static [Property],
    pub history: bool,
    pub species: bool,
    pub check_symmetry: bool,
    pub all_conformers: bool,
}

impl Needs {
    pub fn has(&self, property: Property) -> bool {
        self.properties.contains(&property)
    }

    /// A snapshot's run says what its masses mean.
    pub fn wants_run(&self) -> bool {
        self.has(Property::Mass)
    }
}
