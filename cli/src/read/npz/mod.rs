//! NumPy's `.npz`: a zip archive, compressed or not, with an array named `position` and one for each property.

mod cell;

use std::collections::BTreeSet;
use std::io::{BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use zip::ZipArchive;

use self::cell::Cells;
use super::source::{Seekable, read_up_to};
use super::{Frame, Needs, names, npy, quoted};
use crate::particles::{Numbers, Particles};
use crate::property::Property;
use crate::run::{REMAINDERS, Remainders, Saved, TIPSY_COUNTS, TIPSY_FIELDS, VERSION_NAME, check_version};
use crate::species::Species;
use crate::tipsy::{EXTRA_FIELDS, Extras};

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

struct Archive {
    zip: ZipArchive<BufReader<Box<dyn Seekable>>>,
    /// The arrays that nothing has opened.
    unread: BTreeSet<String>,
    names: Vec<String>,
}

impl Archive {
    fn open(mut file: Box<dyn Seekable>) -> Result<Self> {
        ensure!(b"PK".starts_with(&read_up_to(&mut file, 2)?), "this is not an .npz file; write it with numpy.savez");
        // An archive's index comes last, so any cut loses it.
        let zip = ZipArchive::new(BufReader::new(file))
            .ok()
            .context("the file is truncated or damaged: the index at its end cannot be read; get the whole file")?;
        let names: Vec<String> = zip.file_names().flatten().map(|name| name.trim_end_matches(".npy").into()).collect();
        let mut archive = Self { zip, unread: names.iter().cloned().collect(), names };
        archive.number(VERSION_NAME)?.map(check_version).transpose()?;
        Ok(archive)
    }

    /// What `read` makes of the positions.
    fn positions<R>(&mut self, read: impl FnOnce(&mut dyn Read) -> Result<R>) -> Result<R> {
        let found = self.any_of(&POSITION, read)?;
        let names = &self.names;
        found.with_context(|| {
            format!("there is no array named position among {names:?}; save it with numpy.savez(file, position=...)")
        })
    }

    /// What `read` makes of the array that has one of these names, if there is one.
    fn any_of<R>(&mut self, spellings: &[&str], read: impl FnOnce(&mut dyn Read) -> Result<R>) -> Result<Option<R>> {
        let is_spelling = |name: &&String| spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(name));
        let found: Vec<String> = self.names.iter().filter(is_spelling).cloned().collect();
        match &found[..] {
            [name] => self.array(name, read),
            [first, second, ..] if !found.iter().any(|name| name == spellings[0]) => {
                bail!("both {first} and {second} may be the array {}; give one of them that name", spellings[0])
            }
            _ => self.array(spellings[0], read),
        }
    }

    fn cells(&mut self) -> Result<Cells> {
        let mut whole = |spellings| self.any_of(spellings, |entry| npy::read_whole(entry));
        Ok(Cells { cell: whole(&CELL)?, pbc: whole(&["pbc"])? })
    }

    /// Those of a snapshot, unless it was edited to another number of particles.
    fn remainders(&mut self, count: usize) -> Result<Option<Remainders>> {
        let [positions, velocities] = REMAINDERS.map(|name| {
            let whole = self.array(name, |entry| npy::read_whole(entry))?.filter(|whole| whole.shape == [count, 3]);
            whole.map(|whole| crate::grow::collect(whole.values.as_chunks().0.iter().copied())).transpose()
        });
        Ok(positions?.zip(velocities?).map(Into::into))
    }

    /// What `read` makes of the array `name`, if there is one.
    fn array<R>(&mut self, name: &str, read: impl FnOnce(&mut dyn Read) -> Result<R>) -> Result<Option<R>> {
        let Some(index) = self.zip.index_for_name(&format!("{name}.npy")) else { return Ok(None) };
        self.unread.remove(name);
        let mut entry = self.zip.by_index(index).with_context(|| format!("cannot open the array {name}"))?;
        read(&mut entry).map(Some).with_context(|| format!("array {name}"))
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
            "{TIPSY_COUNTS} is {counts:?}, but there are {count} particles; correct or remove that array"
        );
        match self.array(TIPSY_FIELDS, |entry| npy::read_table(entry, count, EXTRA_FIELDS))? {
            Some(Numbers::F32(fields)) => Ok(Some(Extras { counts, fields: fields.as_chunks().0.to_vec() })),
            _ => bail!("{TIPSY_COUNTS} needs a float32 array {TIPSY_FIELDS} beside it; restore that, or remove both"),
        }
    }
}

pub fn has_positions(bytes: Box<dyn Seekable>) -> Result<bool> {
    let zip = ZipArchive::new(BufReader::new(bytes))?;
    Ok(POSITION.iter().any(|name| zip.index_for_name(&format!("{name}.npy")).is_some()))
}

/// Visits the frames of the positions. One array of species serves all of them.
pub fn each_frame(
    bytes: Box<dyn Seekable>,
    needs: Needs,
    mut visit: impl FnMut(Particles) -> Result<()>,
) -> Result<()> {
    let mut archive = Archive::open(bytes)?;
    let species = archive.species(needs)?;
    let cells = archive.cells()?;
    archive.positions(|entry| {
        let mut frames = npy::Frames::new(entry, true);
        while let Some(frame) = frames.next_frame(None, Needs::default())? {
            let cell = cells.of(frames.slice(), frame.dimensions)?;
            visit(Particles { cell, ..with_species(frame, species.clone())? })?;
        }
        Ok(())
    })
}

fn with_species(frame: Particles, species: Option<Species>) -> Result<Particles> {
    let count = frame.count();
    let named = species.as_ref().map_or(count, Species::len);
    ensure!(named == count, "there are {count} particles, but {named} species; save one for each particle");
    Ok(Particles { species, ..frame })
}

pub fn read(bytes: Box<dyn Seekable>, frame: Option<Frame>, needs: Needs) -> Result<Particles> {
    let mut archive = Archive::open(bytes)?;
    let (particles, slice) = archive.positions(|entry| npy::read_positions(entry, frame))?;
    let mut particles = with_species(particles, archive.species(needs)?)?;
    particles.cell = archive.cells()?.of(slice, particles.dimensions)?;
    for &property in needs.properties {
        let numbers =
            archive.any_of(names_of(property), |entry| npy::read_property(entry, property, &particles, slice))?;
        particles.properties.extend(numbers.map(|numbers| (property, numbers)));
    }
    if needs.has(Property::Velocity) && !particles.properties.contains_key(&Property::Velocity) {
        let others: Vec<&String> = archive.unread.iter().filter(|name| !REMAINDERS.contains(&name.as_str())).collect();
        if let Some(name) = names::velocity_among(&others).or(others.iter().find(|name| **name == "v").map(|_| "v")) {
            bail!("the array {} may or may not hold velocities; save them as velocity, or rename it", quoted(name));
        }
    }
    if needs.is_for_gravity() {
        particles.history.run = Saved::read(|name| archive.number(name))?;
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
