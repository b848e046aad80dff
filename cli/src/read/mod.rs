//! Readers, one for each format, and what a job asks of them.

mod beside;
mod ending;
mod format;
mod frames;
mod gro;
mod ids;
mod ipi;
mod lammps;
mod lattice;
mod names;
mod npy;
mod npz;
mod pdb;
mod pick;
mod source;
mod table;
mod text;
mod tipsy;
mod xyz;

use std::fs::File;
use std::io::Seek;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub(crate) use self::beside::tipsy_parameters;
pub use self::format::Ending;
use self::format::Format;
pub(crate) use self::frames::Trajectory;
use self::frames::stream;
pub use self::pick::Frame;
use self::pick::in_frame;
use self::source::Source;
pub(crate) use self::source::{is_stdin, shown};
pub(crate) use self::text::quoted;
use crate::columns::Columns;
use crate::particles::{CellDoubt, Particles};
use crate::property::Property;

/// What the user says about a file.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// Takes the place of the file's own ending.
    pub format: Option<Ending>,
    /// Takes the place of the file's own names for its columns.
    pub columns: Option<Columns>,
    /// The one frame to read.
    pub frame: Option<Frame>,
    /// Hears which share of the file has been read, if its size is known.
    pub progress: Option<fn(f64)>,
}

/// What a job needs beyond positions. The rest of a file is not looked at.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// A file must hold all of these but the velocity.
    pub properties: &'static [Property],
    /// Whether to refuse a periodic cell.
    pub open_space: bool,
    /// Whether to keep what a snapshot should pass on.
    pub history: bool,
    /// Whether a file must name each particle's species.
    pub species: bool,
    /// Whether the job takes the particles for all that the cell holds.
    pub full_cell: bool,
    /// Whether to take every alternate location of an atom for a particle.
    pub all_conformers: bool,
}

impl Needs {
    pub(crate) fn has(&self, property: Property) -> bool {
        self.properties.contains(&property)
    }

    fn is_for_gravity(&self) -> bool {
        self.has(Property::Mass)
    }
}

/// Reads one frame, by default the first, of the file at `path` or, if that is `-`, of standard input.
/// Errors start with the path.
pub fn read(path: &Path, choices: &Choices, needs: Needs) -> Result<Particles> {
    let read = || {
        let source = Source::open(path, choices)?;
        let format = source.format;
        let mut particles = read_one(path, source, choices, needs)?;
        check(&particles, format, needs)?;
        if needs.is_for_gravity() && matches!(format, Format::Table | Format::Tipsy) {
            particles.history.run = beside::run(path)?;
        }
        if needs.history && format == Format::Tipsy {
            particles.history.ids = beside::tipsy_ids(path, particles.count())?;
        }
        particles.warnings.extend((particles.count() == 0).then(|| "the file holds no particles".into()));
        anyhow::Ok(particles)
    };
    read().with_context(|| shown(path))
}

/// Whether the file at `path` holds particles in a format that snapshots have, whatever its name.
pub(crate) fn is_snapshot(path: &Path) -> bool {
    let is_snapshot = || {
        let mut file = File::open(path)?;
        let start = source::read_up_to(&mut file, 1 << 12)?;
        if start.starts_with(b"PK") {
            file.rewind()?;
            return npz::has_positions(Box::new(file));
        }
        let text = String::from_utf8_lossy(&start);
        let header: Vec<String> = text.lines().next().unwrap_or_default().split(',').map(String::from).collect();
        Ok(tipsy::starts(&start) || names::roles(&header).contains(&Some("x")))
    };
    path.is_file() && is_snapshot().unwrap_or(false)
}

fn read_one(path: &Path, mut source: Source, choices: &Choices, needs: Needs) -> Result<Particles> {
    if source.format == Format::Npz {
        return npz::read(source.into_seekable()?, choices.frame, needs);
    }
    let (columns, mut frame) = (choices.columns.as_ref(), choices.frame.unwrap_or(Frame::FIRST));
    // Counting first takes a second pass, but holds one frame instead of many.
    if frame.held() > 1 && source.can_repeat() {
        let count_one = |count, frame: Result<_>| frame.map(|_| count + 1).map_err(|error| in_frame(error, count));
        frame = frame.among(stream(&mut source, columns, Needs::default(), true).try_fold(0, count_one)?)?;
        source = Source::open(path, choices)?;
    }
    let (found, count) = frame.pick(stream(&mut source, columns, needs, choices.frame.is_some()))?;
    source.finish()?;
    found.or(choices.frame.is_none().then(Particles::none)).ok_or_else(|| frame.absent(count))
}

/// Refuses a count that no job takes, before any memory is spent on it.
fn check_count(count: u64) -> Result<u64> {
    const MOST: u64 = (1 << 31) - 1;
    ensure!(
        count <= MOST,
        "the file declares {count} particles, and the limit is {MOST}; \
         if it is damaged or truncated, get it again, and otherwise split it"
    );
    Ok(count)
}

/// Refuses a frame that does not give the job what it needs.
fn check(frame: &Particles, format: Format, needs: Needs) -> Result<()> {
    ensure!(
        !(needs.open_space && frame.cell.is_some_and(|cell| cell.periodic.contains(&true))),
        "the file {} a periodic cell, and gravity is for open space; pass --periodic none to ignore the cell",
        if frame.cell_doubt == Some(CellDoubt::NoFlags) { "may have" } else { "has" }
    );
    let is_missing = |property| property != Property::Velocity && !frame.properties.contains_key(&property);
    match needs.properties.iter().find(|&&property| is_missing(property)) {
        _ if frame.count() == 0 => Ok(()),
        Some(&property) => bail!(lack(property, format)),
        None if needs.species && frame.species.is_none() => bail!(lack_of_species(format)),
        None => Ok(()),
    }
}

/// The message for a file without a property that the job needs.
fn lack(property: Property, format: Format) -> String {
    let name = property.name();
    let (asker, plural, other_way) = match property {
        Property::Radius => ("--rule", "radii", ", or use --cutoff"),
        Property::Softening => {
            ("gravity", "softenings", ", or give one length for all with --softening, which may be 0")
        }
        _ => ("gravity", "masses", ""),
    };
    let advice = match format {
        Format::Xyz => format!("declare their column in Properties, as in species:S:1:pos:R:3:{name}:R:1"),
        Format::Npy => format!("name their column with --columns, such as x,y,z,{name}"),
        Format::Npz => format!("save them as an array named {name}"),
        Format::Table => format!("name their column {name}, in the header or with --columns"),
        Format::Lammps if property == Property::Softening => "name their column with --columns".into(),
        Format::Lammps => format!("add {name} to the dump's attributes, or name their column with --columns"),
        Format::Gro | Format::Pdb | Format::Tipsy => {
            format!("convert it to a table, extended XYZ or NumPy file with {plural}")
        }
    };
    format!("{asker} needs a {name} for each particle, but the file gives none; {advice}{other_way}")
}

fn lack_of_species(format: Format) -> String {
    let advice = match format {
        Format::Xyz => "declare their column in Properties, as in species:S:1:pos:R:3",
        Format::Lammps => "add type or element to the dump's attributes",
        Format::Npy => "name their column with --columns, such as x,y,z,species",
        Format::Npz => "save a number for each in an array named species",
        Format::Table => "name their column species, in the header or with --columns",
        Format::Gro | Format::Pdb | Format::Tipsy => "convert it to a table or an XYZ file with species",
    };
    format!("--species needs a species for each particle, but the file gives none; {advice}")
}
