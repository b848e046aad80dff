//! CUB's radix sort, through a small program that `nvcc` compiles on the spot.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::Peer;

const SOURCE: &str = include_str!("../../peers/cub_sort.cu");

/// Sorts `count` random pairs, a power of two, on the first GPU.
pub fn time(count: usize) -> Result<Peer> {
    let folder = tempfile::tempdir()?;
    let (source, program) = (folder.path().join("cub_sort.cu"), folder.path().join("cub_sort"));
    std::fs::write(&source, SOURCE)?;
    output_of(Command::new("nvcc").args(["-O3", "-std=c++17", "-arch=native", "-o"]).args([&program, &source]))
        .context("cannot compile CUB's sort; put a working nvcc on the PATH, or leave out --cub")?;
    let line: Value = serde_json::from_slice(&output_of(Command::new(&program).arg(count.ilog2().to_string()))?)?;
    Ok(Peer { name: "CUB".to_owned(), ms: line["ms"].as_f64().context("CUB's sort printed no time")? })
}

fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    let (program, log) = (command.get_program().display(), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{program} failed ({}): {}", output.status, log.trim());
    Ok(output.stdout)
}
