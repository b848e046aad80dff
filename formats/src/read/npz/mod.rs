//! NumPy's `.npz`: a zip archive, compressed or not, with an array named `position` and one for each property.

mod cell;

use std::collections::BTreeSet;
use std::io::{self, BufReader, Read};

use self_cell::{MutBorrow, self_cell};
use zip::ZipArchive;
use zip::read::ZipFile;
use zip::result::ZipError;

use self::cell::Cells;
use crate::bytes::{Seekable, grow, read_up_to};
use crate::error::{Cause, Context, Error, Result, bail, ensure, error, quoted};
use crate::frame::Frame;
use crate::frame::numbers::Numbers;
use crate::frame::property::Property;
use crate::frame::run::{REMAINDERS, Remainders, SavedRun, TIPSY_COUNTS, TIPSY_FIELDS, VERSION_NAME, check_version};
use crate::frame::species::Species;
use crate::frame::tipsy::{EXTRA_FIELDS, Extras};
use crate::options::Needs;
use crate::options::index::FrameIndex;
use crate::read::npy;
use crate::text::names;

// The names that an array may have, in any letter case. The first wins over the others.
const POSITION: [&str; 5] = ["position", "positions", "pos", "coordinates", "coords"];
const CELL: [&str; 4] = ["cell", "cells", "box", "lattice"];
const SPECIES: [&str; 2] = ["species", "numbers"];

fn names_of(property: Property) -> &'static [&'static str] {
    match property {
        Property::Radius => &["radius", "radii"],
        Property::Mass => &["mass", "masses"],
        Property::Softening => &["softening", "softenings"],
        // The last, `v`, may be a volume.
        Property::Velocity => &names::VELOCITY[..4],
    }
}

type Zip = ZipArchive<BufReader<Box<dyn Seekable>>>;
type ZipEntry<'a> = ZipFile<'a, BufReader<Box<dyn Seekable>>>;

self_cell!(
    /// An open array that owns its archive.
    struct OpenArray {
        owner: MutBorrow<Zip>,
        #[not_covariant]
        dependent: ZipEntry,
    }
);

impl Read for OpenArray {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.with_dependent_mut(|_, entry| entry.read(buffer))
    }
}

struct Archive {
    zip: Zip,
    /// The arrays that nothing has opened.
    unread: BTreeSet<String>,
    names: Vec<String>,
}

impl Archive {
    fn open(mut file: Box<dyn Seekable>) -> Result<Self> {
        ensure!(
            b"PK".starts_with(&read_up_to(&mut file, 2)?),
            Cause::UnknownFormat,
            "this is not an .npz file; write it with numpy.savez"
        );
        // An archive's index comes last, so any cut loses it.
        let zip = ZipArchive::new(BufReader::new(file)).ok().ok_or_else(|| {
            error!(
                Cause::Truncated,
                "the file is truncated or damaged: the index at its end cannot be read; get the whole file"
            )
        })?;
        let names: Vec<String> = zip.file_names().flatten().map(|name| name.trim_end_matches(".npy").into()).collect();
        let mut archive = Self { zip, unread: names.iter().cloned().collect(), names };
        archive.number(VERSION_NAME)?.map(check_version).transpose()?;
        Ok(archive)
    }

    /// The name and the index of the positions.
    fn positions(&self) -> Result<(String, usize)> {
        let (name, names) = (self.name_among(&POSITION)?, &self.names);
        let Some(index) = self.zip.index_for_name(&format!("{name}.npy")) else {
            bail!(
                Cause::Missing,
                "there is no array named position among {names:?}; save it with numpy.savez(file, position=...)"
            )
        };
        Ok((name, index))
    }

    /// The one of these names to look for.
    fn name_among(&self, spellings: &[&str]) -> Result<String> {
        let is_spelling = |name: &&String| spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(name));
        let found: Vec<&String> = self.names.iter().filter(is_spelling).collect();
        match found[..] {
            [name] => Ok(name.clone()),
            [first, second, ..] if !found.iter().any(|name| *name == spellings[0]) => {
                bail!(
                    Cause::Ambiguous,
                    "both {first} and {second} may be the array {}; give one of them that name",
                    spellings[0]
                )
            }
            _ => Ok(spellings[0].into()),
        }
    }

    /// Refuses an archive without velocities, if they are wanted and an array that nothing has opened may hold them.
    fn check_velocity(&self, needs: Needs) -> Result<()> {
        let is_lacking =
            needs.has(Property::Velocity) && !self.names.contains(&self.name_among(names_of(Property::Velocity))?);
        let others: Vec<&String> = self.unread.iter().filter(|name| !REMAINDERS.contains(&name.as_str())).collect();
        match names::velocity_among(&others).or(others.iter().find(|name| **name == "v").map(|_| "v")) {
            Some(name) if is_lacking => bail!(
                Cause::Ambiguous,
                "the array {} may or may not hold velocities; save them as velocity, or rename it",
                quoted(name)
            ),
            _ => Ok(()),
        }
    }

    /// What `read` makes of the array that has one of these names, if there is one.
    fn any_of<R>(&mut self, spellings: &[&str], read: impl FnOnce(&mut dyn Read) -> Result<R>) -> Result<Option<R>> {
        self.array(&self.name_among(spellings)?, read)
    }

    fn cells(&mut self) -> Result<Cells> {
        let mut whole = |spellings| self.any_of(spellings, |entry| npy::read_whole(entry));
        Ok(Cells { cell: whole(&CELL)?, pbc: whole(&["pbc"])? })
    }

    /// Those of a snapshot, unless it was edited to another number of particles.
    fn remainders(&mut self, count: usize) -> Result<Option<Remainders>> {
        let [positions, velocities] = REMAINDERS.map(|name| {
            let whole = self.array(name, |entry| npy::read_whole(entry))?.filter(|whole| whole.shape == [count, 3]);
            whole.map(|whole| grow::collect(whole.values.as_chunks().0.iter().copied())).transpose()
        });
        Ok(positions?.zip(velocities?).map(Into::into))
    }

    /// What `read` makes of the array `name`, if there is one.
    fn array<R>(&mut self, name: &str, read: impl FnOnce(&mut dyn Read) -> Result<R>) -> Result<Option<R>> {
        self.zip.index_for_name(&format!("{name}.npy")).map(|index| self.entry(name, index, read)).transpose()
    }

    fn entry<R>(&mut self, name: &str, index: usize, read: impl FnOnce(&mut dyn Read) -> Result<R>) -> Result<R> {
        self.unread.remove(name);
        let mut entry = self.zip.by_index(index).map_err(|error| cannot_open(name, error))?;
        read(&mut entry).with_context(|| format!("array {name}"))
    }

    fn species(&mut self, needs: Needs) -> Result<Option<Species>> {
        if needs.species { self.any_of(&SPECIES, |entry| npy::read_species(entry)) } else { Ok(None) }
    }

    fn number(&mut self, name: &str) -> Result<Option<f64>> {
        Ok(self.array(name, |entry| npy::read_single(entry))?.flatten())
    }

    fn tipsy_extras(&mut self, count: usize) -> Result<Option<Extras>> {
        let Some(counts) = self.array(TIPSY_COUNTS, |entry| npy::read_table(entry, 3, 1))? else { return Ok(None) };
        let counts = [0, 1, 2].map(|kind| counts.get(kind) as u32).map(u64::from);
        ensure!(
            counts.iter().sum::<u64>() == count as u64,
            Cause::Malformed,
            "{TIPSY_COUNTS} is {counts:?}, but there are {count} particles; correct or remove that array"
        );
        match self.array(TIPSY_FIELDS, |entry| npy::read_table(entry, count, EXTRA_FIELDS))? {
            Some(Numbers::F32(fields)) => Ok(Some(Extras { counts, fields: fields.as_chunks().0.to_vec() })),
            _ => bail!(
                Cause::Malformed,
                "{TIPSY_COUNTS} needs a float32 array {TIPSY_FIELDS} beside it; restore that, or remove both"
            ),
        }
    }
}

fn cannot_open(name: &str, error: ZipError) -> Error {
    error!(Cause::Malformed, "cannot open the array {name}: {error}")
}

pub fn has_positions(bytes: Box<dyn Seekable>) -> bool {
    let has = |zip: Zip| POSITION.iter().any(|name| zip.index_for_name(&format!("{name}.npy")).is_some());
    ZipArchive::new(BufReader::new(bytes)).is_ok_and(has)
}

/// Reads the frames of the positions one at a time. The other arrays are held in memory.
pub struct Frames {
    positions: npy::Frames<OpenArray>,
    name: String,
    species: Option<Species>,
    cells: Cells,
    /// Each with the name and the bytes of its array.
    properties: Vec<(Property, String, Vec<u8>)>,
}

impl Frames {
    pub fn new(bytes: Box<dyn Seekable>, needs: Needs) -> Result<Self> {
        let mut archive = Archive::open(bytes)?;
        let (species, cells, mut properties) = (archive.species(needs)?, archive.cells()?, Vec::new());
        for &property in needs.properties {
            let name = archive.name_among(names_of(property))?;
            let bytes = archive.array(&name, |mut entry| read_up_to(&mut entry, u64::MAX))?;
            properties.extend(bytes.map(|bytes| (property, name, bytes)));
        }
        archive.check_velocity(needs)?;
        let (name, index) = archive.positions()?;
        let array = OpenArray::try_new(MutBorrow::new(archive.zip), |zip| zip.borrow_mut().by_index(index));
        let positions = npy::Frames::new(array.map_err(|error| cannot_open(&name, error))?, true);
        Ok(Self { positions, name, species, cells, properties })
    }

    /// The next frame, or `None` after the last.
    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        let next = self.positions.next_frame(None, Needs::default());
        let Some(frame) = next.with_context(|| format!("array {}", self.name))? else { return Ok(None) };
        let (mut frame, slice) = (with_species(frame, self.species.clone())?, self.positions.slice());
        frame.cell = self.cells.of(slice, frame.dimensions)?;
        for (property, name, bytes) in &self.properties {
            let numbers = npy::property_in(bytes, *property, &frame, slice).with_context(|| format!("array {name}"))?;
            frame.properties.insert(*property, numbers);
        }
        Ok(Some(frame))
    }
}

fn with_species(frame: Frame, species: Option<Species>) -> Result<Frame> {
    let count = frame.count();
    let named = species.as_ref().map_or(count, Species::len);
    ensure!(
        named == count,
        Cause::Malformed,
        "there are {count} particles, but {named} species; save one for each particle"
    );
    Ok(Frame { species, ..frame })
}

pub fn read(bytes: Box<dyn Seekable>, frame: Option<FrameIndex>, needs: Needs) -> Result<Frame> {
    let mut archive = Archive::open(bytes)?;
    let (name, index) = archive.positions()?;
    let (particles, slice) = archive.entry(&name, index, |entry| npy::read_positions(entry, frame))?;
    let mut particles = with_species(particles, archive.species(needs)?)?;
    particles.cell = archive.cells()?.of(slice, particles.dimensions)?;
    for &property in needs.properties {
        let numbers =
            archive.any_of(names_of(property), |entry| npy::read_property(entry, property, &particles, slice))?;
        particles.properties.extend(numbers.map(|numbers| (property, numbers)));
    }
    archive.check_velocity(needs)?;
    if needs.wants_run() {
        particles.history.run = SavedRun::read(|name| archive.number(name))?;
    }
    if needs.history {
        let (count, history) = (particles.count(), &mut particles.history);
        if let Some(run) = &mut history.run {
            run.remainders = archive.remainders(count)?;
        }
        history.tipsy = archive.tipsy_extras(count)?;
        let id_name = names::ID.into_iter().find(|id| archive.names.iter().any(|name| name == id));
        let ids = archive.array(id_name.unwrap_or("id"), |entry| npy::read_ids(entry, count))?;
        // A snapshot gets new potentials.
        archive.unread.remove("potential");
        history.unread = archive.unread.iter().map(|name| format!("array {}", name.escape_debug())).collect();
        ids.into_iter().for_each(|ids| history.set_ids(ids));
    }
    Ok(particles)
}
