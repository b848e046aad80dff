//! Readers, one for each format, and the choice between them.

mod ending;
mod frames;
mod gro;
mod npy;
mod npz;
mod pdb;
mod table;
mod text;
mod tipsy;
mod xyz;

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub(crate) use self::frames::Trajectory;
use self::text::Lines;
pub(crate) use self::text::quoted;
use crate::columns::Columns;
use crate::particles::Particles;
use crate::property::Property;
use crate::tipsy::HEADER_BYTES;

/// A kind of particle file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Xyz,
    Gro,
    Pdb,
    Tipsy,
    Npy,
    Npz,
    Table,
}

const ENDINGS: [(&str, Format); 13] = [
    ("xyz", Format::Xyz),
    ("extxyz", Format::Xyz),
    ("gro", Format::Gro),
    ("pdb", Format::Pdb),
    ("ent", Format::Pdb),
    ("tipsy", Format::Tipsy),
    ("std", Format::Tipsy),
    ("npy", Format::Npy),
    ("npz", Format::Npz),
    ("csv", Format::Table),
    ("tsv", Format::Table),
    ("txt", Format::Table),
    ("dat", Format::Table),
];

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
    /// Whether the job goes on to the later frames.
    pub every_frame: bool,
}

/// Takes one frame.
type Visit<'a> = &'a mut dyn FnMut(Particles) -> Result<()>;

impl Needs {
    pub(crate) fn has(&self, property: Property) -> bool {
        self.properties.contains(&property)
    }

    fn is_for_gravity(&self) -> bool {
        self.has(Property::Mass)
    }
}

/// Reads the first frame of the file at `path`. Errors start with the path.
///
/// The ending decides the format. A file with an unknown one is a table if `columns` is given, and otherwise must
/// have a Tipsy header, because simulations name their snapshots by step.
pub fn read(path: &Path, columns: Option<&Columns>, needs: Needs) -> Result<Particles> {
    read_any(path, columns, needs).with_context(|| path.display().to_string())
}

fn open(path: &Path, columns: Option<&Columns>) -> Result<(File, Format)> {
    ensure!(!path.is_dir(), "this is a folder; name a particle file");
    let mut file = File::open(path).context("cannot open the file")?;
    let ending = path.extension().unwrap_or_default();
    let format = match ENDINGS.into_iter().find(|(known, _)| ending.eq_ignore_ascii_case(known)) {
        Some((_, format)) => format,
        None if columns.is_some() => Format::Table,
        None if starts_like_tipsy(&mut file)? => Format::Tipsy,
        None => bail!(
            "the file's ending names no known format; use one of .{}, or pass --columns to read it as a table",
            ENDINGS.map(|(ending, _)| ending).join(" .")
        ),
    };
    ensure!(
        columns.is_none() || matches!(format, Format::Table | Format::Npy),
        "--columns is for tables and .npy files; leave it out, or give the file the ending .txt if it is a table"
    );
    Ok((file, format))
}

fn read_any(path: &Path, columns: Option<&Columns>, needs: Needs) -> Result<Particles> {
    let (file, format) = open(path, columns)?;
    let or_none = |frame: Option<Particles>| frame.unwrap_or_else(Particles::none);
    let mut particles = match format {
        Format::Xyz => xyz::next_frame(&mut Lines::new(file), needs).map(or_none),
        Format::Gro => gro::next_frame(&mut Lines::new(file), needs).map(or_none),
        Format::Pdb => pdb::Frames::new(file).next_frame(needs).map(or_none),
        Format::Tipsy => tipsy::next_frame(&mut BufReader::new(file), needs),
        Format::Npy => npy::read(BufReader::new(file), columns, needs),
        Format::Npz => npz::read(file, needs),
        Format::Table => table::read(file, columns, needs),
    }?;
    ensure!(
        !(needs.open_space && particles.cell.is_some_and(|cell| cell.periodic.contains(&true))),
        "the file has a periodic cell, and gravity is for open space; pass --periodic none to ignore the cell"
    );
    let is_missing = |property| property != Property::Velocity && !particles.properties.contains_key(&property);
    match needs.properties.iter().find(|&&property| is_missing(property)) {
        _ if particles.count() == 0 => particles.warnings.push("the file holds no particles".into()),
        Some(&property) => bail!(lack(property, format)),
        None => {}
    }
    Ok(particles)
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
        Format::Gro | Format::Pdb | Format::Tipsy => {
            format!("convert it to a table, extended XYZ or NumPy file with {plural}")
        }
    };
    format!("{asker} needs a {name} for each particle, but the file gives none; {advice}{other_way}")
}

fn starts_like_tipsy(file: &mut File) -> Result<bool> {
    let header = read_up_to(file, HEADER_BYTES as u64)?;
    file.rewind()?;
    Ok(tipsy::Header::parse(&header).is_some())
}

/// The next `limit` bytes, or all that are left. Memory grows with the bytes found, so a false `limit` costs nothing.
fn read_up_to(source: &mut impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit).read_to_end(&mut bytes).context("cannot read the file")?;
    Ok(bytes)
}
