//! NumPy's `.npz`: a zip archive, compressed or not, with an array named `position` and one for each property.

use std::collections::BTreeSet;
use std::io::{BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use zip::ZipArchive;

use super::source::{Seekable, read_up_to};
use super::{Frame, Needs, npy};
use crate::particles::{Numbers, Particles};
use crate::run::{Run, TIPSY_COUNTS, TIPSY_FIELDS, VERSION_NAME, check_version};
use crate::species::Species;
use crate::tipsy::{EXTRA_FIELDS, Extras};

struct Archive {
    zip: ZipArchive<BufReader<Box<dyn Seekable>>>,
    /// The arrays that nothing has opened.
    unread: BTreeSet<String>,
    names: Vec<String>,
    is_snapshot: bool,
}

impl Archive {
    fn open(mut file: Box<dyn Seekable>) -> Result<Self> {
        ensure!(b"PK".starts_with(&read_up_to(&mut file, 2)?), "this is not an .npz file; write it with numpy.savez");
        // An archive's index comes last, so any cut loses it.
        let zip = ZipArchive::new(BufReader::new(file))
            .ok()
            .context("the file is truncated or damaged: the index at its end cannot be read; get the whole file")?;
        let names: Vec<String> = zip.file_names().flatten().map(|name| name.trim_end_matches(".npy").into()).collect();
        let mut archive = Self { zip, unread: names.iter().cloned().collect(), names, is_snapshot: false };
        archive.is_snapshot = archive.number(VERSION_NAME)?.map(check_version).transpose()?.is_some();
        Ok(archive)
    }

    /// What `read` makes of the positions.
    fn positions<R>(&mut self, read: impl FnOnce(&mut dyn Read) -> Result<R>) -> Result<R> {
        let found = self.array("position", read)?;
        let names = &self.names;
        found.with_context(|| {
            format!("there is no array named position among {names:?}; save it with numpy.savez(file, position=...)")
        })
    }

    /// A warning if an array seems to hold a cell.
    fn doubt(&self, needs: Needs) -> Option<String> {
        let name = self.names.iter().find(|name| ["cell", "box", "pbc"].contains(&name.as_str()))?;
        let why =
            if needs.is_for_gravity() { "gravity is for open space" } else { "only --box gives this file a cell" };
        Some(format!("the array {name} is not read; {why}"))
    }

    /// What `read` makes of the array `name`, if there is one.
    fn array<R>(&mut self, name: &str, read: impl FnOnce(&mut dyn Read) -> Result<R>) -> Result<Option<R>> {
        let Some(index) = self.zip.index_for_name(&format!("{name}.npy")) else { return Ok(None) };
        self.unread.remove(name);
        let mut entry = self.zip.by_index(index).with_context(|| format!("cannot open the array {name}"))?;
        read(&mut entry).map(Some).with_context(|| format!("array {name}"))
    }

    fn species(&mut self, needs: Needs) -> Result<Option<Species>> {
        if needs.species { self.array("species", |entry| npy::read_species(entry)) } else { Ok(None) }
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

/// Visits the frames of the positions. One array of species serves all of them.
pub fn each_frame(
    bytes: Box<dyn Seekable>,
    needs: Needs,
    mut visit: impl FnMut(Particles) -> Result<()>,
) -> Result<()> {
    let mut archive = Archive::open(bytes)?;
    let species = archive.species(needs)?;
    let warnings: Vec<String> = archive.doubt(needs).into_iter().collect();
    archive.positions(|entry| {
        let mut frames = npy::Frames::new(entry, true);
        while let Some(frame) = frames.next_frame(None, Needs::default())? {
            visit(Particles { warnings: warnings.clone(), ..with_species(frame, species.clone())? })?;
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
    for &property in needs.properties {
        let numbers = archive.array(property.name(), |entry| npy::read_property(entry, property, &particles, slice))?;
        particles.properties.extend(numbers.map(|numbers| (property, numbers)));
    }
    if archive.is_snapshot && needs.is_for_gravity() {
        particles.history.run = Some(Run::read(|name| archive.number(name))?);
    }
    if needs.history {
        particles.history.tipsy = archive.tipsy_extras(particles.count())?;
        // A snapshot gets new potentials.
        archive.unread.remove("potential");
        particles.history.unread = archive.unread.iter().map(|name| format!("array {}", name.escape_debug())).collect();
    }
    particles.warnings.extend(archive.doubt(needs));
    Ok(particles)
}
