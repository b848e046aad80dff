//! The list's updates: when to prune and when to build. They are the same on every device.

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Cause, Positions, Real, Result};
use nearkin_octree::build::check_particle_count;
use nearkin_sfc::Domain;

use crate::follow::strain::{CELL_MARGIN, Strain};
use crate::list::PairList;
use crate::prune::gpu::prune_if_due;
use crate::prune::prune;
use crate::schedule::ScheduleKind;
use crate::state::gpu::PairListArgs;
use crate::state::layout::{PairListStatus, Prune};
use crate::{build, follow};

/// While a GPU decides for itself, the host waits once in this many updates, to make room for a list that has grown.
const UPDATES_PER_WAIT: usize = 64;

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
        let host_decides = self.schedule == ScheduleKind::Automatic && !self.device_decides();
        host_decides || state.age == Some(0) || !state.exclusions.masks_every_image
    }

    /// Whether the automatic schedule runs on a GPU, as of the last build and in the latest cell.
    fn device_decides(&self) -> bool {
        let (exclusions, outer) = (&self.state.exclusions, self.state.radii.outer);
        self.schedule == ScheduleKind::Automatic
            && exclusions.masks_every_image
            && exclusions.half_spacing >= outer
            && self.build.can_build_unseen(&self.state)
    }

    fn step(&mut self, positions: Resident<T>) -> Result<()> {
        let is_alike =
            positions.len() == self.state.atoms.count && self.domain.periodic_axes() == self.earlier[0].periodic_axes();
        self.state.age = self.state.age.filter(|_| is_alike && !positions.is_empty()).map(|age| age.saturating_add(1));
        self.state.set_cell(self.domain.lattice())?;
        if let Some(age) = self.state.age.filter(|&age| !self.schedule.builds_at(age)) {
            // Each of the two keeps its own record of the moves, which only a build starts for both.
            if self.device_decides() && (self.state.is_ahead || age == 1) {
                return self.follow_unseen(positions, age);
            }
            if !self.state.is_ahead && !self.device_decides() && self.follow(positions)? {
                return self.schedule.prune_at(age).map_or(Ok(()), |part| prune(&mut self.state, part));
            }
        }
        let device = self.device().clone();
        let task = device.task(2);
        task.part(1, || self.build(positions))?;
        task.part(1, || prune(&mut self.state, Prune::FRESH))
    }

    /// Takes new positions and a new cell, and leaves it to the device to prune or to build.
    fn follow_unseen(&mut self, positions: Resident<T>, age: usize) -> Result<()> {
        let carried = self.forces.as_ref().map_or_else(Default::default, |forces| forces.carried(&self.state));
        self.build.prepare_unseen(&mut self.state)?;
        let state = &self.state;
        follow::gpu::follow(state, &PairListArgs::of(state).conditional(), positions, &Default::default())?;
        self.build.build_if_due(state, positions, carried)?;
        prune_if_due(state)?;
        if age.is_multiple_of(UPDATES_PER_WAIT) && !state.device.is_capturing() { self.check() } else { Ok(()) }
    }

    /// Waits for the status, and learns of the builds that the device has decided on. If the last of them has outgrown
    /// the buffers, its atoms have not moved since, and it is finished here.
    pub(crate) fn catch_up(&mut self) -> Result<()> {
        let state = &mut self.state;
        let status = state.read_status()?;
        if !state.is_ahead || state.tiles.take_lengths(status.found())? {
            return Ok(());
        }
        let device = state.device.clone();
        let task = device.task(1);
        let finished = task.part(0, || build::gpu::search(state, Some(status)));
        finished.and_then(|()| task.part(0, || prune(state, Prune::FRESH))).inspect_err(|_| state.age = None)
    }

    /// Takes new positions and a new cell, and prunes if the automatic schedule must. It returns false if the
    /// exclusions, or under that schedule the moves, call for a build.
    fn follow(&mut self, positions: Resident<T>) -> Result<bool> {
        let (lattice, has_to_wait, state) = (self.domain.lattice(), self.has_waited(), &mut self.state);
        let (radii, masks_every_image) = (state.radii, state.exclusions.masks_every_image);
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
        (state.age, state.is_ahead) = (None, false);
        // A GPU's build keeps the faults, and returns them when it waits.
        if state.device.is_cpu() || positions.is_empty() {
            state.read_status().and_then(|status| state.status.write(status.cleared()))?;
        }
        check_particle_count(positions.len())?;
        state.set_cell(self.domain.lattice())?;
        state.exclusions.check(positions.len())?;
        self.earlier = [self.domain; 2];
        state.exclusions.masks_every_image = state.exclusions.half_spacing >= state.radii.outer;
        state.atoms.resize(positions.len())?;
        let is_automatic = self.schedule == ScheduleKind::Automatic;
        if is_automatic && !state.device.is_cpu() {
            state.atoms.at_prune.resize_for_overwrite(state.atoms.padded())?;
        }
        if !positions.is_empty() {
            build::build(state, positions, &mut self.build)?;
        }
        if is_automatic && state.device.is_cpu() {
            state.atoms.at_prune.copy_from(&state.atoms.points)?;
        }
        (state.age, state.builds) = (Some(0), state.builds + 1);
        Ok(())
    }
}
