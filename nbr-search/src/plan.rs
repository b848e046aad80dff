//! A query that has been checked and made resident, and what comes of searching for it.

use nearkin_kernels::data::Fault;
use nearkin_kernels::{Buffer, Device, Error, Real, Result, Values};

use crate::cloud::Cloud;
use crate::fault::{BAD_TARGET_RADIUS, TOO_LONG, describe};
use crate::query::Form;
use crate::space::Space;
use crate::{Method, Rule};

/// Every array is on the search's device and has the length that its use needs, and both clouds are prepared for
/// `method`. The launches that take a plan rely on that.
#[derive(Debug)]
pub(crate) struct Plan<'a, T, const D: usize> {
    pub sources: &'a Cloud<T, D>,
    /// Absent if the targets are all the particles.
    pub own_targets: Option<&'a Cloud<T, D>>,
    pub space: &'a Space,
    pub system_starts: &'a Buffer<u64>,
    /// The radius of a target that has no entry in either array.
    pub radius: f64,
    pub radii: Option<Values<'a, T>>,
    pub target_radii: Option<Values<'a, T>>,
    pub rule: Rule,
    pub form: Form,
    /// Never `Auto`.
    pub method: Method,
    /// A pair that is longer than this is an error.
    pub longest: f64,
    /// A search by radius gives up once a row has this many pairs.
    pub row_limit: u32,
}

impl<T: Real, const D: usize> Plan<'_, T, D> {
    pub fn targets(&self) -> &Cloud<T, D> {
        self.own_targets.unwrap_or(self.sources)
    }

    pub fn device(&self) -> &Device {
        self.sources.given.device()
    }

    /// Whether the host knows of a [tiny](crate::range::is_tiny) coordinate. Only kernels know of those on a GPU.
    pub fn has_tiny_coordinate(&self) -> bool {
        self.sources.has_tiny_coordinate || self.targets().has_tiny_coordinate || self.space.has_tiny_entry
    }

    /// The error for a fault of the search itself.
    pub fn describe(&self, fault: Fault) -> Error {
        if fault.code == TOO_LONG {
            return describe("target", fault, Some(format!("{:e}", self.longest)));
        }
        let radii = if fault.code == BAD_TARGET_RADIUS { self.target_radii } else { self.radii };
        describe(
            "target",
            fault,
            radii.and_then(|radii| radii.fetch(fault.index as usize)).map(|radius| format!("{radius:?}")),
        )
    }

    /// Whether a pair's radius depends on its source.
    pub fn has_source_radii(&self) -> bool {
        self.radii.is_some() && self.rule != Rule::Target
    }

    pub fn stores_shifts(&self) -> bool {
        self.form.stores_shifts(self.space.is_periodic())
    }
}

/// The particles' radii as a search reads them, where a pair's radius depends on its source.
#[derive(Debug)]
pub(crate) struct SourceRadii<T> {
    pub by_place: Buffer<T>,
    /// The largest in each node.
    pub of_nodes: Buffer<T>,
    /// The largest in each system, as the complement of its bits in float64, and the bits of the least.
    pub of_systems: Buffer<[u64; 2]>,
}

impl<T: Real> SourceRadii<T> {
    pub fn new(device: &Device) -> Self {
        Self { by_place: Buffer::new(device), of_nodes: Buffer::new(device), of_systems: Buffer::new(device) }
    }

    /// Sizes `by_place`, and gives `of_systems` the values for no radii.
    pub fn begin<const D: usize>(&mut self, plan: &Plan<T, D>) -> Result<()> {
        self.by_place.resize_for_overwrite(plan.sources.len())?;
        self.of_systems.resize_filled(plan.space.batch.unwrap_or(1), 0xff)
    }

    /// Fills `of_nodes` from `by_place`, if a tree is to be walked.
    pub fn fold<const D: usize>(&mut self, plan: &Plan<T, D>) -> Result<()> {
        match plan.sources.tree().filter(|_| plan.method == Method::Tree) {
            Some(tree) => tree.largest_in_nodes(&self.by_place, &mut self.of_nodes),
            None => Ok(()),
        }
    }
}

/// The result of one attempt at a search.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outcome {
    /// A lower bound on the pairs. If it is over the attempt's limit, the attempt gave up and nothing else here holds.
    pub seen: u64,
    pub pairs: u64,
    /// The room that the rows take. If the list has less, they were only counted.
    pub slots: u64,
    /// Histograms and sums give no rows, and may put any bound on them here.
    pub longest_row: u64,
    /// A row that has reached the plan's limit. If there is one, the attempt gave up too.
    pub long_row: Option<usize>,
    pub has_tiny_coordinate: bool,
    /// The sum over the targets, and the largest for one.
    pub candidates: [u64; 2],
    pub nodes: [u64; 2],
}
