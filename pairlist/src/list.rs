//! The public list, and the calls that keep it current.

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Device, Positions, Real, Result, invalid};
use nearkin_nbr_search::function::Staging;
use nearkin_sfc::Domain;
use nearkin_sfc::space::Lattice;

use crate::backend::Prune;
use crate::model::Model;
use crate::schedule::Part;
use crate::steps::Steps;

/// The pairs of atoms within a cutoff, kept as tiles of 8 by 4 atoms from one step of a simulation to the next.
///
/// A build keeps the tiles within an outer radius, and prunes choose those within an inner radius, which are the ones
/// computed. Atoms keep the numbers that you gave them, and positions need not be wrapped.
///
/// After an update fails, every other call fails until an update succeeds.
#[derive(Debug)]
pub struct PairList<T> {
    pub(crate) steps: Steps<T>,
    pub(crate) domain: Domain<3>,
    pub(crate) model: Option<Model<T>>,
    /// What a pair function reads: where host arrays are copied, and its fields by slot.
    pub(crate) data: Staging<T>,
    pub(crate) fields: Buffer<u32>,
    /// Where host positions are copied. It has the fault of positions on a GPU.
    pub(crate) staging: Buffer<u8>,
}

static_assertions::assert_impl_all!(PairList<f32>: Send, Sync);

impl<T: Real> PairList<T> {
    pub(crate) fn unbuilt(steps: Steps<T>, domain: Domain<3>) -> Self {
        let device = &steps.state.device;
        let (data, fields, staging) = (Staging::new(device), Buffer::new(device), Buffer::new(device));
        Self { steps, domain, model: None, data, fields, staging }
    }

    /// The device that holds the list.
    pub fn device(&self) -> &Device {
        &self.steps.state.device
    }

    /// Takes new positions, and prunes or rebuilds as the [`Schedule`](crate::Schedule) says, which also says when this
    /// waits. The list keeps a copy. Their number may change, and wrapping them into the cell does not count as a move.
    ///
    /// # Errors
    ///
    /// If a coordinate is not finite or is over 2^29 cells from the origin, an exclusion names an atom that is not there,
    /// or the outer radius reaches over 2^24 images. If the update does not wait, the next call that does returns a bad
    /// coordinate, and so do the [forces](PairList::forces).
    pub fn update<'a>(&mut self, positions: impl Into<Positions<'a, T, 3>>) -> Result<()> {
        self.take(positions.into(), Steps::update)
    }

    /// As [`PairList::update`], with a new cell.
    pub fn update_in<'a>(&mut self, positions: impl Into<Positions<'a, T, 3>>, domain: Domain<3>) -> Result<()> {
        self.domain = domain;
        self.update(positions)
    }

    /// Builds the list anew from `positions`, with no prune: it computes every tile whose boxes are within the outer
    /// radius. A fixed schedule counts its updates from here. It waits, and fails as [`PairList::update`] does.
    pub fn rebuild<'a>(&mut self, positions: impl Into<Positions<'a, T, 3>>) -> Result<()> {
        self.take(positions.into(), Steps::build)
    }

    fn take(
        &mut self,
        positions: Positions<T, 3>,
        step: fn(&mut Steps<T>, Resident<T>, &Lattice) -> Result<()>,
    ) -> Result<()> {
        Resident::new(positions, &mut self.staging)
            .and_then(|positions| step(&mut self.steps, positions, self.domain.lattice()))
            .and_then(|()| if self.steps.has_waited() { self.staging.check() } else { Ok(()) })
            .and_then(|()| self.steps.state.check_squares::<f64>())
            .inspect_err(|_| self.steps.forget())
    }

    /// Drops, until the next build, the tiles with no two atoms within the outer radius. From then on the list computes
    /// those with two within the inner radius. It does not wait.
    ///
    /// # Errors
    ///
    /// Under the automatic schedule, if there has been an update since the build.
    pub fn prune_fresh(&mut self) -> Result<()> {
        self.steps.expect_built()?;
        self.steps.expect_fresh_prune_is_safe()?;
        self.steps.prune(Prune::Fresh)
    }

    /// Retests the kept tiles that are not computed, in one of `parts` parts of the list, and adds those that now have
    /// two atoms within the inner radius. It removes none. Each tile is in exactly one part. It does not wait.
    ///
    /// # Errors
    ///
    /// Unless `part` is below `parts`.
    pub fn prune_rolling(&mut self, part: usize, parts: usize) -> Result<()> {
        self.steps.expect_built()?;
        if part >= parts {
            return Err(invalid(format!("there is no part {part} of {parts}; number the parts from 0 to below that")));
        }
        self.steps.prune(Prune::Rolling(Part { index: part, count: parts }))
    }

    /// Returns, once, the bad coordinate or force that an earlier call on a GPU met. It waits.
    pub fn check(&mut self) -> Result<()> {
        self.steps.expect_built()?;
        self.staging.check().inspect_err(|_| self.steps.forget())?;
        self.steps.status().map(drop)
    }
}
