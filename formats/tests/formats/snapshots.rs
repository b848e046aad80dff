//! A snapshot reads back as it was written.

use std::fs::File;

use nearkin_formats::Property::{Mass, Softening, Velocity};
use nearkin_formats::run::{RUN_ENDING, Run, beside};
use nearkin_formats::write::{OutputFormat, Snapshot};
use nearkin_formats::{Cause, Numbers, Precision, Reader, Result};

use crate::common::*;

#[test]
fn particles_and_run_survive_every_format() -> Result<()> {
    let reader = Reader::new().properties(&[Mass, Softening, Velocity]).history(true);
    let start = try_read_with("a.csv", BODIES, reader.clone()).unwrap();
    let mut run = Run::default();
    (run.step, run.time, run.dt, run.initial_energy) = (6, 1.5, Some(0.25), Some(-3.0));
    let state = |potentials| {
        let (positions, velocities) = (Numbers::F64(POINTS.into()), start.properties[&Velocity].clone());
        Snapshot::new(&start, run.clone(), positions, velocities, Numbers::F64(potentials))
    };
    assert_eq!(state(vec![-1.0]).unwrap_err().cause(), Cause::Conflict);

    let (snapshot, folder) = (state(vec![-1.0; 3])?, tempfile::tempdir()?);
    for name in ["a.npz", "a.csv", "a.tipsy"] {
        let path = folder.path().join(name);
        snapshot.write(OutputFormat::of(&path).unwrap(), File::create(&path)?, |_| ())?;
        snapshot.write_run(File::create(beside(&path, RUN_ENDING))?)?;
        let mut found = reader.read(&path)?;
        found.convert(Precision::F64)?;
        assert_eq!((values(&found), &found.properties), (POINTS.into(), &start.properties), "{name}");
        let saved = found.history.run.unwrap();
        assert_eq!((saved.step, saved.time, saved.dt, saved.settings), (6, 1.5, Some(0.25), run.settings));
    }
    Ok(())
}
