//! The `nearkin-bench` command.

use std::fs;
use std::io::{Write, stdout};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum, value_parser};
use nearkin_bench_suite::{Inputs, Row, Settings, measure, rows, table_head, to_json};
use nearkin_kernels::Device;

/// Times nearkin's public calls and checks their results. Exits with 1 if a row fails or is wrong.
#[derive(Parser)]
#[command(name = "nearkin-bench", version)]
struct Options {
    /// Run the rows whose names contain one of these. Rows outside the default report, such as growth/ and most
    /// of gravity/, need a filter that their names start with
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Run every row, those outside the default report too
    #[arg(long, conflicts_with = "filters")]
    all: bool,
    /// Take each filter as a whole name
    #[arg(long)]
    exact: bool,
    /// Print the names of the chosen rows, or of all rows, and run nothing
    #[arg(long)]
    list: bool,
    /// Where to run
    #[arg(long, value_enum, default_value = "auto")]
    device: DeviceChoice,
    /// Also write the report to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Timed runs of each row [default: at least 5, and more of a short row]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroUsize>,
    /// Threads of the timed calls on the CPU [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Give every row 2^LOG2 particles
    #[arg(long, value_name = "LOG2", value_parser = value_parser!(u32).range(5..=30))]
    size: Option<u32>,
    /// On a GPU, compile CUB's sort with nvcc and time it beside sort/pairs
    #[arg(long)]
    cub: bool,
    /// On a GPU, time the classic kernel with an atomic add for each pair beside gravity/direct
    #[arg(long)]
    atomic: bool,
    /// On the CPU, do not time other libraries. Timing kiddo, lindel and particular needs the cargo feature `peers`
    #[arg(long)]
    no_peers: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceChoice {
    Auto,
    Cpu,
    Cuda,
}

fn chosen_rows(options: &Options) -> Result<Vec<Row>> {
    let matches = |row: &Row, filters: &[String]| match options.exact {
        true if !filters.is_empty() => filters.contains(&row.name(None)),
        _ => row.matches(filters),
    };
    let mut rows = rows();
    for filter in options.filters.chunks(1) {
        ensure!(rows.iter().any(|row| matches(row, filter)), "no row matches {:?}; --list shows them all", filter[0]);
    }
    rows.retain(|row| options.all || matches(row, &options.filters) || (options.list && options.filters.is_empty()));
    Ok(rows)
}

/// Returns whether every row ran and was right.
fn run(options: &Options) -> Result<bool> {
    let rows = chosen_rows(options)?;
    if options.list {
        rows.iter().try_for_each(|row| writeln!(stdout(), "{}", row.name(options.size)))?;
        return Ok(true);
    }
    let device = match options.device {
        DeviceChoice::Auto => Device::auto(),
        DeviceChoice::Cpu => Device::cpu(),
        DeviceChoice::Cuda => Device::cuda(0)?,
    };
    if let Some(reason) = device.why_cpu() {
        eprintln!("running on the CPU: {reason}");
    }
    ensure!(!(options.cub && device.is_cpu()), "--cub needs a GPU; leave it out, or use --device cuda");
    ensure!(!(options.atomic && device.is_cpu()), "--atomic needs a GPU; leave it out, or use --device cuda");
    let threads = options.threads.map_or_else(rayon::current_num_threads, NonZeroUsize::get);
    let settings = Settings {
        size: options.size,
        runs: options.runs.map(NonZeroUsize::get),
        threads: Some(threads),
        cpu_peers: device.is_cpu() && !options.no_peers,
        cub: options.cub,
        atomic: options.atomic,
    };

    // The file is written before the first row and after each, so a bad path shows at once and no result is lost.
    let save = |records: &[_]| {
        let Some(path) = &options.json else { return Ok(()) };
        fs::write(path, format!("{:#}\n", to_json(&device, threads, records)))
            .with_context(|| format!("cannot write {}", path.display()))
    };
    save(&[])?;
    writeln!(stdout(), "device: {device}; CPU threads: {threads}\n{}", table_head())?;
    let (mut inputs, mut records) = (Inputs::default(), Vec::new());
    for row in &rows {
        match measure(row, &device, &mut inputs, &settings) {
            Ok(record) => {
                writeln!(stdout(), "{record}")?;
                records.push(record);
                save(&records)?;
            }
            Err(error) => eprintln!("error: {}: {error:#}", row.name(options.size)),
        }
    }
    Ok(records.len() == rows.len() && records.iter().all(|record| record.failure.is_none()))
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
