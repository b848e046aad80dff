//! NumPy's `.npz`: a zip archive, compressed or not, that holds an array named `position`, and perhaps `radius`.

use std::fs::File;
use std::io::BufReader;

use anyhow::{Context, Result, bail, ensure};
use zip::ZipArchive;

use super::{Needs, npy, read_up_to};
use crate::particles::Particles;

pub fn read(mut file: File, needs: Needs) -> Result<Particles> {
    ensure!(b"PK".starts_with(&read_up_to(&mut file, 2)?), "this is not an .npz file; write it with numpy.savez");
    // An archive's index comes last, so any cut loses it.
    let mut archive = ZipArchive::new(BufReader::new(file))
        .ok()
        .context("the file is truncated or damaged: the index at its end cannot be read; get the whole file")?;
    let names: Vec<String> = archive.file_names().flatten().map(|name| name.trim_end_matches(".npy").into()).collect();
    let Some(index) = archive.index_for_name("position.npy") else {
        bail!("there is no array named position among {names:?}; save it with numpy.savez(file, position=...)");
    };
    let entry = archive.by_index(index).context("cannot open the array position")?;
    let mut particles = npy::read(entry, None, Needs::default()).context("array position")?;
    if let Some(index) = archive.index_for_name("radius.npy").filter(|_| needs.radii) {
        let entry = archive.by_index(index).context("cannot open the array radius")?;
        particles.radii = Some(npy::read_radii(entry, particles.count()).context("array radius")?);
    }
    if let Some(name) = names.iter().find(|name| ["cell", "box", "pbc"].contains(&name.as_str())) {
        particles.warnings.push(format!("the array {name} is not read; only --box gives this file a cell"));
    }
    Ok(particles)
}
