//! Counts of pairs by distance, on either device.

use nearkin_kernels::{Buffer, Device, Real, Result, invalid};

use crate::plan::Outcome;
use crate::prepare::{PREPARING, WHOLE_QUERY, prepare};
use crate::query::Which;
use crate::range::{SHORTEST, Squares};
use crate::{Query, Search, Targets, cpu, gpu};

/// Counts of pairs by distance that add up over many searches, such as the frames of a trajectory.
///
/// The edges and the counts stay on the device, so the time to add a frame does not depend on the number of bins.
///
/// ```
/// use nearkin_nbr_search::{Device, Histogram, Search, Targets};
///
/// let device = Device::auto();
/// let mut histogram = Histogram::new(&device, &[0.0, 2.0, 4.0])?;
/// let mut search = Search::builder(&device).build(&[[0.0], [1.0], [3.0]])?;
/// search.add_to_histogram(Targets::all(), &mut histogram)?;
/// search.update(&[[0.0], [0.5]])?;
/// search.add_to_histogram(Targets::all(), &mut histogram)?;
/// assert_eq!(histogram.counts()?, [2, 2]);
/// # Ok::<(), nearkin_nbr_search::Error>(())
/// ```
#[derive(Debug)]
pub struct Histogram {
    pub(crate) edges: Buffer<f64>,
    /// The first edge and the last.
    pub(crate) ends: [f64; 2],
    /// Empty on a GPU.
    pub(crate) table: cpu::histogram::Table,
    pub(crate) counts: Buffer<u64>,
    has_tiny_edge: bool,
    /// A bound on the sum of the counts, unless they hold part of a search that failed.
    total: Option<u64>,
}

static_assertions::assert_impl_all!(Histogram: Send, Sync);

impl Histogram {
    /// Empty bins. Bin `b` is for the distances from `edges[b]`, included, up to `edges[b + 1]`, left out.
    ///
    /// # Errors
    ///
    /// If there are under two edges, or they are not finite or do not ascend.
    pub fn new(device: &Device, edges: &[f64]) -> Result<Self> {
        let mut histogram = Self::without_bins(device);
        histogram.set_edges(edges).map(|()| histogram)
    }

    fn without_bins(device: &Device) -> Self {
        let (edges, counts) = (Buffer::new(device), Buffer::new(device));
        Self { edges, ends: [0.0; 2], table: Default::default(), counts, has_tiny_edge: false, total: None }
    }

    fn set_edges(&mut self, edges: &[f64]) -> Result<()> {
        check_edges(edges)?;
        self.edges.write(edges)?;
        self.ends = [edges[0], edges[edges.len() - 1]];
        self.has_tiny_edge = edges.get(edges.partition_point(|&edge| edge <= 0.0)).is_some_and(|&edge| edge < SHORTEST);
        if self.edges.device().is_cpu() {
            self.table.set(edges);
        }
        self.clear()
    }

    /// Sets every count to zero.
    pub fn clear(&mut self) -> Result<()> {
        self.total = None;
        self.counts.resize_filled(self.edges.len() - 1, 0)?;
        self.total = Some(0);
        Ok(())
    }

    /// Copies the counts to the host. On a GPU this waits.
    ///
    /// # Errors
    ///
    /// If adding to them has failed since they were last [cleared](Histogram::clear).
    pub fn counts(&self) -> Result<Vec<u64>> {
        self.whole_total().and_then(|_| self.counts.to_vec())
    }

    fn whole_total(&self) -> Result<u64> {
        self.total
            .ok_or_else(|| invalid("the histogram may hold part of a search that failed; clear it and start again"))
    }

    /// Adds each pair of a query this many `times`. Its radius is the last edge, and it has only targets besides.
    pub(crate) fn add<T: Real, const D: usize>(
        &mut self,
        search: &mut Search<T, D>,
        query: Query<T, D>,
        times: u64,
    ) -> Result<Outcome> {
        let (device, before) = (search.device.clone(), self.whole_total()?);
        device.expect_same(self.counts.device(), "the histogram")?;
        // In curve order, a half search need only walk what follows each group.
        let query = if matches!(query.targets.which, Which::All) { query.half().in_curve_order() } else { query };
        let task = device.task(WHOLE_QUERY);
        let (plan, work) = task.part(PREPARING, || prepare(search, &query, true))?;
        work.piles.prepare(&plan, &work.source_radii)?;
        let outcome = task.part(WHOLE_QUERY - PREPARING, || match device.is_cpu() {
            true => cpu::histogram::count(&cpu::job::Job::new(&plan, work)?, self, times),
            false => gpu::histogram::count(&plan, work, self, times),
        })?;
        let total = outcome.pairs.checked_mul(times).and_then(|added| added.checked_add(before));
        self.total =
            Some(total.ok_or_else(|| invalid("the histogram has 2^64 pairs or more; add up fewer at a time"))?);
        Ok(Outcome { longest_row: outcome.pairs, ..outcome })
    }
}

impl<T: Real, const D: usize> Search<T, D> {
    /// Counts pairs by their [distance](crate::Domain::distance), exactly and without a list. Bin `b` has those from
    /// `edges[b]`, included, up to `edges[b + 1]`, left out. The counts of a batch are summed over its systems.
    ///
    /// With [`Targets::all`] each pair counts once, as in a half list. Other targets count their whole rows, so separate
    /// points give the histogram between two sets. On a GPU this waits.
    ///
    /// ```
    /// use nearkin_nbr_search::{Device, Search, Targets};
    ///
    /// let mut search = Search::builder(&Device::auto()).build(&[[0.0], [1.0], [3.0]])?;
    /// assert_eq!(search.histogram(&[0.0, 2.0, 4.0], Targets::all())?, [1, 2]);
    /// # Ok::<(), nearkin_nbr_search::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there are under two edges, or they are not finite or do not ascend. Otherwise as [`Search::run`], with the
    /// last edge as the radius.
    pub fn histogram(&mut self, edges: &[f64], targets: Targets<T, D>) -> Result<Vec<u64>> {
        self.with_spare_histogram(edges, |search, histogram| search.add_to_histogram(targets, histogram))
    }

    /// Adds to `histogram` what [`Search::histogram`] gives for its edges. On a GPU this waits.
    ///
    /// # Errors
    ///
    /// As [`Search::histogram`]. After an error the histogram gives no counts until it is cleared.
    pub fn add_to_histogram(&mut self, targets: Targets<T, D>, histogram: &mut Histogram) -> Result<()> {
        self.add_to_histogram_times(1, targets, histogram)
    }

    /// As [`Search::add_to_histogram`], with each pair counted this many `times`.
    pub fn add_to_histogram_times(
        &mut self,
        times: u64,
        targets: Targets<T, D>,
        histogram: &mut Histogram,
    ) -> Result<()> {
        let query = Query::within(histogram.ends[1].max(0.0)).targets(targets);
        let squares = if histogram.has_tiny_edge { Squares::InFloat64 } else { Squares::Unused };
        self.answer(&query, squares, |search| histogram.add(search, query.clone(), times))
            .inspect_err(|_| histogram.total = None)
    }

    /// The counts that `fill` leaves in a histogram with these edges, whose memory the search keeps.
    pub(crate) fn with_spare_histogram(
        &mut self,
        edges: &[f64],
        fill: impl FnOnce(&mut Self, &mut Histogram) -> Result<()>,
    ) -> Result<Vec<u64>> {
        let device = self.device.clone();
        let task = device.task(1);
        let mut histogram = self.scratch.histogram.take().unwrap_or_else(|| Histogram::without_bins(&device));
        let filled = histogram.set_edges(edges).and_then(|()| task.part(1, || fill(self, &mut histogram)));
        filled.and(Ok(self.scratch.histogram.insert(histogram)))?.counts()
    }
}

fn check_edges(edges: &[f64]) -> Result<()> {
    if !(2..=u32::MAX as usize / 2).contains(&edges.len()) {
        return Err(invalid(format!("there are {} bin edges; give at least two, and under 2^31", edges.len())));
    }
    if let Some(at) = edges.iter().position(|edge| !edge.is_finite()) {
        return Err(invalid(format!("bin edge {at} is {:?}; every edge must be finite", edges[at])));
    }
    match edges.windows(2).position(|pair| pair[0] >= pair[1]) {
        Some(at) => Err(invalid(format!(
            "bin edge {} is {:?}, after {:?}; the edges must ascend, with none repeated",
            at + 1,
            edges[at + 1],
            edges[at]
        ))),
        None => Ok(()),
    }
}
