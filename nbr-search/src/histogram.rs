//! Counts of pairs by distance, on either device.

use nearkin_kernels::internal::invalid;
use nearkin_kernels::{Real, Result};

use crate::prepare::prepare;
use crate::query::Which;
use crate::{Query, Search, Targets, cpu, gpu};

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
        check_edges(edges)?;
        let is_one_set = matches!(targets.which, Which::All);
        let query = Query::within(edges[edges.len() - 1].max(0.0)).targets(targets);
        // In curve order, a half search need only walk what follows each group.
        let query = if is_one_set { query.half().in_curve_order() } else { query };
        let (plan, work) = prepare(self, &query, true)?;
        if !plan.sources.given.device().is_cpu() {
            return gpu::histogram::count(&plan, work, edges);
        }
        cpu::histogram::count(&cpu::job::Job::new(&plan, &work.source_radii)?, edges)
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
