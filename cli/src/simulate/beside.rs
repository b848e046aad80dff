//! The files that are written beside a CSV or Tipsy snapshot, for what its format cannot hold.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use crate::destination::{Destination, folder_of};
use crate::options::warn;
use crate::read::tipsy_parameters;
use crate::run::{self, Entry, IDS_ENDING, REMAINDERS, RUN_ENDING, Remainders};
use crate::write::{Format, Output};

/// What tells pynbody, Gasoline and ChaNGa that a Tipsy file holds doubles.
const DOUBLES: &str = "bDoublePos = 1\nbDoubleVel = 1\n";

fn file(snapshot: &Output, ending: &str) -> Result<Destination> {
    Ok(Destination { path: run::beside(&snapshot.file.target()?, ending), keeps_old: false })
}

/// Finds out before the run whether they can be written.
pub fn check(snapshot: &Output, input: &Path) -> Result<()> {
    let endings: &[&str] = match snapshot.format() {
        Format::Npz => &[],
        Format::Csv => &[RUN_ENDING],
        Format::Tipsy => &[RUN_ENDING, IDS_ENDING],
    };
    endings.iter().try_for_each(|ending| file(snapshot, ending)?.check(input))
}

pub fn write_run(
    snapshot: &Output,
    entries: Vec<(&str, Entry)>,
    precision: &str,
    remainders: Option<&Remainders>,
) -> Result<()> {
    let value = |entry| match entry {
        Entry::Integer(value) => json!(value),
        Entry::Float(value) => json!(value),
        Entry::Choice(_, name) => json!(name),
    };
    let mut object: Map<_, _> = entries.into_iter().map(|(name, entry)| (name.into(), value(entry))).collect();
    object.insert("precision".into(), precision.into());
    object.extend(
        REMAINDERS.into_iter().zip(remainders.into_iter().flatten()).map(|(key, rows)| (key.into(), json!(rows))),
    );
    file(snapshot, RUN_ENDING)?.fill(|file| Ok(file.write_all(format!("{}\n", Value::Object(object)).as_bytes())?))
}

/// Writes the ids as Tipsy's text array, or takes away those of the snapshot that is replaced.
pub fn write_ids(snapshot: &Output, ids: Option<&[i64]>) -> Result<()> {
    let destination = file(snapshot, IDS_ENDING)?;
    let Some(ids) = ids else {
        return if destination.path.exists() { Ok(fs::remove_file(&destination.path)?) } else { Ok(()) };
    };
    destination.fill(|file| {
        let mut file = BufWriter::new(file);
        [ids.len() as i64].iter().chain(ids).try_for_each(|number| writeln!(file, "{number}"))?;
        Ok(file.flush()?)
    })
}

/// Makes the `.param` file of a Tipsy series say whether it holds doubles. One that another program wrote is kept.
pub fn declare_precision(output: &Output, has_doubles: bool) -> Result<()> {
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
