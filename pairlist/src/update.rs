//! The list's updates: when to prune and when to build. They are the same on every device.

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Cause, Positions, Real, Result};
use nearkin_octree::build::check_particle_count;
use nearkin_sfc::Domain;

use crate::follow::strain::{CELL_MARGIN, Strain};
use crate::list::PairList;
use crate::prune::prune;
use crate::schedule::ScheduleKind;
use crate::state::layout::{PairListStatus, Prune};
use crate::{build, follow};

impl<T: Real> PairList<T> {
    /// Takes new positions, and prunes or rebuilds as the [`Schedule`](crate::Schedule) says, which also says when this
    /// waits. The list keeps a copy. Their number may change, and wrapping them into the cell does not count as a move.
    ///
    /// # Errors
    ///
    /// If a coordinate is not finite or is over 2^29 cells from the origin, an exclusion names an atom that is not
    /// there, or the outer radius reaches over 2^24 images. If the update does not wait, the next call that does
    /// returns a bad coordinate, and so do the [forces](PairList::forces).
    pub fn update<'a>(&mut self, positions: impl Into<Positions<'a, T, 3>>) -> Result<()> {
        self.take(positions.into(), Self::step)
    }

    /// As [`PairList::update`], with a new cell.
    pub fn update_in<'a>(&mut self, positions: impl Into<Positions<'a, T, 3>>, domain: Domain<3>) -> Result<()> {
        self.domain = domain;
        self.update(positions)
    }

    /// Builds the list anew from `positions`, with no prune: it computes every tile whose boxes are within the outer
    /// radius. A fixed schedule counts its updates from here. It waits, and fails as [`PairList::update`] does.
    pub fn rebuild<'a>(&mut self, positions: impl Into<Positions<'a, T, 3>>) -> Result<()> {
        self.take(positions.into(), Self::build)
    }

    /// Drops, until the next build, the tiles with no two atoms within the outer radius. From then on the list computes
    /// those with two within the inner radius. It does not wait.
    ///
    /// # Errors
    ///
    /// Under the automatic schedule, if there has been an update since the build.
    pub fn prune_fresh(&mut self) -> Result<()> {
        self.state.expect_built()?;
        if self.schedule == ScheduleKind::Automatic && self.state.age != Some(0) {
            let message = "the atoms have moved since the build, so a fresh prune could make the automatic schedule \
                           miss pairs; call `rebuild` first";
            return Err(Cause::NotReady.error("self", message));
        }
        prune(&mut self.state, Prune::FRESH)
    }

    /// Retests the kept tiles that are not computed, in one of `parts` parts of the list, and adds those that now have
    /// two atoms within the inner radius. It removes none. Each tile is in exactly one part. It does not wait.
    ///
    /// # Errors
    ///
    /// Unless `part` is below `parts`.
    pub fn prune_rolling(&mut self, part: usize, parts: usize) -> Result<()> {
        self.state.expect_built()?;
        if part >= parts {
            return Err(Cause::OutOfRange
                .error("part", format!("there is no part {part} of {parts}; number the parts from 0 to below that")));
        }
        prune(&mut self.state, Prune::rolling(part, parts))
    }

    /// Brings the positions to the device for `step`.
    fn take(&mut self, positions: Positions<T, 3>, step: fn(&mut Self, Resident<T>) -> Result<()>) -> Result<()> {
        let mut staging = std::mem::replace(&mut self.staging, Buffer::new(&self.state.device));
        let outcome = Resident::new(positions, &mut staging).and_then(|positions| step(self, positions));
        self.staging = staging;
        outcome
            .and_then(|()| if self.has_waited() { self.staging.check() } else { Ok(()) })
            .and_then(|()| self.state.check_squares::<f64>())
            .inspect_err(|_| self.state.age = None)
    }

    /// Whether the last update or build has waited for the device.
    fn has_waited(&self) -> bool {
        let state = &self.state;
        self.schedule == ScheduleKind::Automatic || state.age == Some(0) || !state.exclusions.masks_every_image
    }

    fn step(&mut self, positions: Resident<T>) -> Result<()> {
        let is_alike =
            positions.len() == self.state.atoms.count && self.domain.periodic_axes() == self.earlier[0].periodic_axes();
        self.state.age = self.state.age.filter(|_| is_alike && !positions.is_empty()).map(|age| age.saturating_add(1));
        if let Some(age) = self.state.age
            && !self.schedule.builds_at(age)
            && self.follow(positions)?
        {
            return self.schedule.prune_at(age).map_or(Ok(()), |part| prune(&mut self.state, part));
        }
        let device = self.device().clone();
        let task = device.task(2);
        task.part(1, || self.build(positions))?;
        task.part(1, || prune(&mut self.state, Prune::FRESH))
    }

    /// Takes new positions and a new cell, and prunes if the automatic schedule must. It returns false if the
    /// exclusions, or under that schedule the moves, call for a build.
    fn follow(&mut self, positions: Resident<T>) -> Result<bool> {
        let (lattice, has_to_wait, state) = (self.domain.lattice(), self.has_waited(), &mut self.state);
        let (radii, masks_every_image) = (state.radii, state.exclusions.masks_every_image);
        state.set_cell(lattice)?;
        if masks_every_image && state.exclusions.half_spacing < radii.cutoff {
            return Ok(false);
        }
        let strains = self.earlier.each_ref().map(|earlier| Strain::between(earlier.lattice(), lattice));
        follow::follow(state, positions, &strains)?;
        if !masks_every_image {
            follow::check_partners(state)?;
        }
        if !has_to_wait {
            return state.check_on_cpu().map(|()| true);
        }
        let status = state.read_status()?;
        if status.has_stale_mask != 0 || self.schedule != ScheduleKind::Automatic {
            return Ok(status.has_stale_mask == 0);
        }

        // A tile that is left out had no pair within `radius`. See `follow/strain.rs` for how close one can be now.
        let holds = |since: usize, radius: f64| {
            let moved = status.moved[since].sqrt() * (1.0 + CELL_MARGIN) + 2.0 * status.rounding;
            radius * strains[since].least_stretch() * (1.0 - CELL_MARGIN) - 2.0 * moved >= radii.cutoff
        };
        if !holds(0, radii.outer) {
            return Ok(false);
        }
        if !holds(1, radii.inner) {
            state.status.write(PairListStatus { moved: [status.moved[0], 0.0], ..status })?;
            state.atoms.at_prune.copy_from(&state.atoms.points)?;
            self.earlier[1] = self.domain;
            prune(state, Prune::rolling(0, 1))?;
        }
        Ok(true)
    }

    /// Builds the list with no prune. It waits.
    fn build(&mut self, positions: Resident<T>) -> Result<()> {
        let state = &mut self.state;
        state.age = None;
        state.read_status()?;
        check_particle_count(positions.len())?;
        state.set_cell(self.domain.lattice())?;
        state.exclusions.check(positions.len())?;
        state.status.reset()?;
        self.earlier = [self.domain; 2];
        state.exclusions.masks_every_image = state.exclusions.half_spacing >= state.radii.outer;
        state.atoms.resize(positions.len())?;
        if !positions.is_empty() {
            build::build(state, positions, &mut self.build)?;
        }
        if self.schedule == ScheduleKind::Automatic {
            state.atoms.at_prune.copy_from(&state.atoms.points)?;
        }
        (state.age, state.builds) = (Some(0), state.builds + 1);
        Ok(())
    }
}
