//! Takes snapshots, and writes them with the files that hold what a table or a Tipsy file cannot.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use nearkin::dynamic::Leapfrog;
use nearkin::formats::run::{IDS_ENDING, RUN_ENDING, Run};
use nearkin::formats::write::{OutputFormat, Snapshot};
use nearkin::formats::{Precision, Property, run, tipsy_parameters};

use crate::compute::arrays;
use crate::input::gravity::system::System;
use crate::input::options::warn;
use crate::output::destination::{Destination, folder_of};
use crate::output::file::OutputFile;
use crate::progress;

/// What tells pynbody, Gasoline and ChaNGa that a Tipsy file holds doubles.
const DOUBLES: &str = "bDoublePos = 1\nbDoubleVel = 1\n";

/// The state of `leapfrog`, in the input's order. Its clock and the system's softening complete the `run`.
pub fn take<'a>(system: &'a System, mut run: Run, leapfrog: &mut Leapfrog) -> Result<Snapshot<'a>> {
    (run.time, run.step, run.softening) = (leapfrog.time(), leapfrog.steps(), system.softening);
    let (particles, count) = (&system.particles, system.particles.count());
    let potentials = arrays::fetch(particles, count, |out| leapfrog.potentials(out))?;
    let positions = arrays::fetch(particles, 3 * count, |out| leapfrog.positions(out))?;
    let velocities = arrays::fetch(particles, 3 * count, |out| leapfrog.velocities(out))?;
    let remainders = (positions.precision() == Precision::F32).then(|| leapfrog.remainders()).transpose()?;
    Ok(Snapshot::new(particles, run, positions, velocities, potentials, remainders)?)
}

/// Finds out before the run whether the format can hold these numbers, and warns of what it will not hold.
pub fn prepare(
    snapshot: &Snapshot,
    system: &System,
    tipsy_precision: Precision,
    output: &OutputFile,
    input: &Path,
) -> Result<()> {
    let (history, format) = (&system.particles.history, output.format);
    let warn = |warning: &str| warn(output.path(), warning);
    if !history.unread.is_empty() {
        let (unread, input) = (history.unread.join(", "), input.display());
        warn(&format!("the output keeps the order of {input}, but not its {unread}"));
    }
    if format == OutputFormat::Csv && history.tipsy.is_some() {
        warn("a table holds neither the Tipsy kinds nor their other fields; write .npz or .tipsy to keep them");
    }
    let has_gas = history.tipsy.as_ref().is_some_and(|extras| extras.counts[0] > 0);
    if has_gas && !system.particles.properties.contains_key(&Property::Softening) {
        warn("--softening replaces the smoothing lengths of the gas, which are its softenings");
    }
    if format != OutputFormat::Tipsy {
        return Ok(());
    }
    if system.particles.coordinates.precision() != tipsy_precision {
        warn("this f64 run is rounded to float32; pass --precision f64 to write doubles");
    }
    if history.tipsy.as_ref().is_some_and(|extras| extras.phi_is_taken()) {
        warn("the input's phi field holds something other than potentials, such as ids, so it is kept as it is");
    }
    snapshot.write(format, io::empty(), |_| ()).with_context(|| output.file.failure())?;
    declare_precision(output, tipsy_precision == Precision::F64)
}

/// A snapshot gets its name only once the files beside it are there.
pub fn write(snapshot: &Snapshot, output: &OutputFile) -> Result<()> {
    output.file.fill(|file| {
        snapshot.write(output.format, file, progress::share)?;
        if output.format == OutputFormat::Tipsy {
            let ids = beside(output, IDS_ENDING)?;
            if snapshot.has_ids() {
                ids.fill(|file| Ok(snapshot.write_ids(file)?))?;
            } else if ids.path.exists() {
                // They are those of the snapshot that is replaced.
                fs::remove_file(&ids.path)?;
            }
        }
        if output.format != OutputFormat::Npz {
            beside(output, RUN_ENDING)?.fill(|file| Ok(snapshot.write_run(file)?))?;
        }
        Ok(())
    })
}

fn beside(snapshot: &OutputFile, ending: &str) -> Result<Destination> {
    Ok(Destination { path: run::beside(&snapshot.file.target()?, ending), keeps_old: false })
}

/// Finds out before the run whether a snapshot and the files beside it can be written.
pub fn check(snapshot: &OutputFile, input: &Path) -> Result<()> {
    let endings: &[&str] = match snapshot.format {
        OutputFormat::Npz => &[],
        OutputFormat::Tipsy => &[RUN_ENDING, IDS_ENDING],
        _ => &[RUN_ENDING],
    };
    snapshot.check(input)?;
    endings.iter().try_for_each(|ending| beside(snapshot, ending)?.check(input))
}

/// Makes the `.param` file of a Tipsy series say whether it holds doubles. One that another program wrote is kept.
fn declare_precision(output: &OutputFile, has_doubles: bool) -> Result<()> {
    let path = output.file.target()?.with_extension("param");
    if has_doubles && !path.exists() {
        Destination { path: path.clone(), keeps_old: true }.fill(|file| Ok(file.write_all(DOUBLES.as_bytes())?))?;
    } else if !has_doubles && !output.file.keeps_old && fs::read(&path).is_ok_and(|text| text == DOUBLES.as_bytes()) {
        fs::remove_file(&path)?;
    }
    for (other, _) in tipsy_parameters(folder_of(&path)).into_iter().filter(|(_, flags)| *flags != [has_doubles; 2]) {
        ensure!(
            !has_doubles || other.file_name() != path.file_name(),
            "{}: {} would have to set bDoublePos and bDoubleVel, and is not replaced; choose another name",
            output.file.failure(),
            path.display()
        );
        let advice = "pynbody takes any .param file in the folder, so move one of the two";
        warn(output.path(), &format!("{} declares another precision than this file has; {advice}", other.display()));
    }
    Ok(())
}
