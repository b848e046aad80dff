//! NumPy's `.npz`: a zip archive, compressed or not, with an array named `position` and one for each property.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use zip::ZipArchive;

use super::{Needs, npy, read_up_to};
use crate::particles::{Numbers, Particles};
use crate::run::{Run, TIPSY_COUNTS, TIPSY_FIELDS, VERSION_NAME, check_version};
use crate::tipsy::{EXTRA_FIELDS, Extras};

struct Archive {
    zip: ZipArchive<BufReader<File>>,
    /// The arrays that nothing has opened.
    unread: BTreeSet<String>,
}

impl Archive {
    /// What `read` makes of the array `name`, if there is one.
    fn array<R>(&mut self, name: &str, read: impl FnOnce(&mut dyn Read) -> Result<R>) -> Result<Option<R>> {
        let Some(index) = self.zip.index_for_name(&format!("{name}.npy")) else { return Ok(None) };
        self.unread.remove(name);
        let mut entry = self.zip.by_index(index).with_context(|| format!("cannot open the array {name}"))?;
        read(&mut entry).map(Some).with_context(|| format!("array {name}"))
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

pub fn read(mut file: File, needs: Needs) -> Result<Particles> {
    ensure!(b"PK".starts_with(&read_up_to(&mut file, 2)?), "this is not an .npz file; write it with numpy.savez");
    // An archive's index comes last, so any cut loses it.
    let zip = ZipArchive::new(BufReader::new(file))
        .ok()
        .context("the file is truncated or damaged: the index at its end cannot be read; get the whole file")?;
    let names: Vec<String> = zip.file_names().flatten().map(|name| name.trim_end_matches(".npy").into()).collect();
    let mut archive = Archive { zip, unread: names.iter().cloned().collect() };
    let is_snapshot = archive.number(VERSION_NAME)?.map(check_version).transpose()?.is_some();
    let Some(mut particles) = archive.array("position", |entry| npy::read(entry, None, Needs::default()))? else {
        bail!("there is no array named position among {names:?}; save it with numpy.savez(file, position=...)");
    };
    let (count, dimensions) = (particles.count(), particles.dimensions);
    for &property in needs.properties {
        let numbers = archive.array(property.name(), |entry| npy::read_property(entry, property, count, dimensions))?;
        particles.properties.extend(numbers.map(|numbers| (property, numbers)));
    }
    if is_snapshot && needs.is_for_gravity() {
        particles.history.run = Some(Run::read(|name| archive.number(name))?);
    }
    if needs.history {
        particles.history.tipsy = archive.tipsy_extras(count)?;
        // A snapshot gets new potentials.
        archive.unread.remove("potential");
        particles.history.unread = archive.unread.iter().map(|name| format!("array {name}")).collect();
    }
    if let Some(name) = names.iter().find(|name| ["cell", "box", "pbc"].contains(&name.as_str())) {
        let why =
            if needs.is_for_gravity() { "gravity is for open space" } else { "only --box gives this file a cell" };
        particles.warnings.push(format!("the array {name} is not read; {why}"));
    }
    Ok(particles)
}
