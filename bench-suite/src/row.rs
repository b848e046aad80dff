//! What a row of the report is.

use anyhow::Result;
use nearkin_kernels::Device;

use crate::{Inputs, Settings};

/// A call to time, with its input, its output and its scratch on one device.
pub trait Workload: Send + Sync {
    /// Puts back an input that [`Workload::run`] consumes. It is not timed.
    fn restore(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes the timed calls. The caller waits for the device.
    fn run(&mut self) -> Result<()>;

    /// The steps in a run. The row's time is that of the mean step.
    fn steps(&self) -> u32 {
        1
    }

    /// Fails unless the last run's result is right.
    fn check(&self) -> Result<()>;

    /// What there is to report beside the time. Dropping the parts one by one shows what each held.
    fn into_details(self: Box<Self>) -> Details;

    /// Times other libraries on the same input.
    fn peers(&self, _settings: &Settings) -> Result<Vec<Peer>> {
        Ok(Vec::new())
    }
}

/// The size of a workload and of its result.
#[derive(Clone, Copy, Debug, Default)]
pub struct Details {
    /// The particles, or the keys.
    pub particles: usize,
    /// The bytes of input on the device.
    pub input_bytes: usize,
    /// The bytes on the device that only [`Workload::restore`] needs. No reported size includes them.
    pub spare_bytes: usize,
    /// The pairs found, in both directions.
    pub pairs: Option<u64>,
    /// The bytes that a search holds, beyond its input and its output.
    pub search_bytes: Option<usize>,
    /// The bytes that a neighbor list holds.
    pub list_bytes: Option<usize>,
    /// The bytes that a gravity solver holds, beyond its input and its output.
    pub solver_bytes: Option<usize>,
    /// How accurate a gravitational field is.
    pub field_error: Option<FieldError>,
    /// The size of a cluster pair list.
    pub tiles: Option<Tiles>,
    /// What it took to keep a cluster pair list current.
    pub upkeep: Option<Upkeep>,
}

/// The tiles of a cluster pair list.
#[derive(Clone, Copy, Debug)]
pub struct Tiles {
    /// Those that the build found.
    pub built: u64,
    /// Those that the fresh prune kept.
    pub outer: u64,
    /// Those that are computed.
    pub inner: u64,
    /// The share of the tested pairs that are in range.
    pub share_in_range: f64,
}

/// What a cluster pair list did in one run of many steps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Upkeep {
    /// The builds.
    pub builds: u64,
    /// The rolling prunes.
    pub prunes: u64,
    /// The steps that were audited.
    pub audits: u32,
    /// The pairs missed, summed over those steps.
    pub missed_pairs: u64,
    /// The share of the tested pairs that were in range, averaged over those steps.
    pub share_in_range: f64,
}

/// The 99th percentile of the relative error in acceleration, and how it was reached.
#[derive(Clone, Copy, Debug)]
pub struct FieldError {
    /// The method that ran.
    pub method: &'static str,
    /// The error against the oracle, on the row's sample.
    pub measured: f64,
    /// The error that the solver reported.
    pub audited: Option<f64>,
    /// How many times the solver computed the field.
    pub passes: usize,
}

/// Another library's time for a row's work.
#[derive(Clone, Debug)]
pub struct Peer {
    /// The library, and how its run differs from ours, if it does.
    pub name: String,
    /// The median time in milliseconds.
    pub ms: f64,
}

type Prepare = dyn Fn(&Device, &mut Inputs, usize) -> Result<Box<dyn Workload>>;

/// A named workload with its size.
pub struct Row {
    name: String,
    gpu_count: usize,
    cpu_count: usize,
    by_default: bool,
    prepare: Box<Prepare>,
}

impl Row {
    /// A row whose `prepare` gets the count `2^size`.
    pub(crate) fn new<W: Workload + 'static>(
        name: impl Into<String>,
        size: u32,
        prepare: impl Fn(&Device, &mut Inputs, usize) -> Result<W> + 'static,
    ) -> Self {
        let prepare: Box<Prepare> =
            Box::new(move |device, inputs, count| Ok(Box::new(prepare(device, inputs, count)?)));
        Self { name: name.into(), gpu_count: 1 << size, cpu_count: 1 << size, by_default: true, prepare }
    }

    /// The same row with another size on the CPU.
    pub(crate) fn on_cpu(self, cpu_size: u32) -> Self {
        Self { cpu_count: 1 << cpu_size, ..self }
    }

    /// The same row with counts that need not be powers of two.
    pub(crate) fn with_counts(self, gpu_count: usize, cpu_count: usize) -> Self {
        Self { gpu_count, cpu_count, ..self }
    }

    /// The same row, left out of the default report.
    pub(crate) fn on_request(self) -> Self {
        Self { by_default: false, ..self }
    }

    /// The name, which shows a `size` that overrides the row's own.
    pub fn name(&self, size: Option<u32>) -> String {
        size.map_or_else(|| self.name.clone(), |size| format!("{}@2^{size}", self.name))
    }

    /// Whether the name contains one of the `filters`, or there are none. A row outside the default report needs a
    /// filter that its name starts with.
    pub fn matches(&self, filters: &[String]) -> bool {
        if self.by_default {
            filters.is_empty() || filters.iter().any(|filter| self.name.contains(filter))
        } else {
            filters.iter().any(|filter| !filter.is_empty() && self.name.starts_with(filter))
        }
    }

    /// Puts the workload on `device`, with `2^size` particles if that is given.
    pub fn prepare(&self, device: &Device, inputs: &mut Inputs, size: Option<u32>) -> Result<Box<dyn Workload>> {
        let own_count = if device.is_cpu() { self.cpu_count } else { self.gpu_count };
        (self.prepare)(device, inputs, size.map_or(own_count, |size| 1 << size))
    }
}
