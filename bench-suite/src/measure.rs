//! Timing and checking one row.

use anyhow::Result;
use nearkin_kernels::Device;
use rayon::ThreadPoolBuilder;

use crate::{Inputs, Record, Row, clock};

/// How rows are run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    /// Gives every row `2^size` particles.
    pub size: Option<u32>,
    /// The number of timed runs. By default there are at least five, and more of a short row.
    pub runs: Option<usize>,
    /// The threads of timed calls on the CPU, ours and the peers'. Inputs and checks always use all cores.
    pub threads: Option<usize>,
    /// Whether to time other libraries that run on the CPU.
    pub cpu_peers: bool,
    /// Whether to compile and time CUB's sort, which needs `nvcc`.
    pub cub: bool,
    /// Whether to time the classic direct sum with an atomic add for each pair, which needs a GPU.
    pub atomic: bool,
}

/// Times `row` and its peers, and checks its result. A wrong result is part of the record, not an error.
pub fn measure(row: &Row, device: &Device, inputs: &mut Inputs, settings: &Settings) -> Result<Record> {
    let pool = ThreadPoolBuilder::new().num_threads(settings.threads.unwrap_or(0)).build()?;
    let bytes_before = device.memory_in_use();
    let mut workload = row.prepare(device, inputs, settings.size)?;

    // Forget the scratch that made the input.
    device.take_peak_memory();
    let times = pool.install(|| clock::repeat(settings.runs, || clock::time_once(workload.as_mut(), device)))?;
    let (peak_bytes, held_bytes) = (device.take_peak_memory(), device.memory_in_use());

    let failure = workload.check().err().map(|error| format!("{error:#}"));
    let peers = if failure.is_none() { pool.install(|| workload.peers(settings))? } else { Vec::new() };
    let details = workload.into_details();
    let peak_bytes = peak_bytes.saturating_sub(bytes_before + details.spare_bytes);
    let held_bytes = held_bytes.saturating_sub(bytes_before + details.spare_bytes + details.input_bytes);
    Ok(Record { name: row.name(settings.size), times, peak_bytes, held_bytes, details, failure, peers })
}
