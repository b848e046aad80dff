//! Decides at each update whether to prune or to build, and runs the steps in order. It is the same on every device.

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Cause, Device, Real, Result};
use nearkin_octree::build::check_particle_count;
use nearkin_sfc::space::Lattice;

use crate::build::BuildScratch;
use crate::follow::strain::{CELL_MARGIN, Strain};
use crate::prune::kind::{ListPart, Prune};
use crate::schedule::{Due, ScheduleKind};
use crate::state::ListState;
use crate::state::layout::PairListStatus;
use crate::{build, follow, prune};

#[derive(Debug)]
pub(crate) struct Updater<T> {
    /// The rolling prunes so far.
    pub prunes: u64,
    schedule: ScheduleKind,
    /// The cells at the build and at `at_prune`.
    cells: [Lattice; 2],
    scratch: BuildScratch<T>,
}

fn periodic_axes(lattice: &Lattice) -> [bool; 3] {
    lattice.cell.map(|vector| vector != [0.0; 3])
}

impl<T: Real> Updater<T> {
    pub fn new(device: &Device, schedule: ScheduleKind) -> Self {
        Self { prunes: 0, schedule, cells: [Lattice::OPEN; 2], scratch: BuildScratch::new(device) }
    }

    pub fn update(&mut self, state: &mut ListState<T>, positions: Resident<T>, lattice: &Lattice) -> Result<()> {
        let is_alike = positions.len() == state.atoms.count && periodic_axes(lattice) == periodic_axes(&self.cells[0]);
        let age = state.age.filter(|_| is_alike && !positions.is_empty()).map(|age| age.saturating_add(1));
        let due = match (age, self.schedule) {
            (None, _) => Due::Build,
            (Some(age), ScheduleKind::Fixed(intervals)) => intervals.due(age),
            _ => Due::Nothing,
        };
        state.age = age;
        let due = if matches!(due, Due::Build) { due } else { self.follow(state, positions, lattice)?.unwrap_or(due) };
        match due {
            Due::Nothing => Ok(()),
            Due::Prune(part) => self.prune(state, Prune::Rolling(part)),
            Due::Build => {
                let device = state.device.clone();
                let task = device.task(2);
                task.part(1, || self.build(state, positions, lattice))?;
                task.part(1, || self.prune(state, Prune::Fresh))
            }
        }
    }

    /// Whether the last update or build has waited for the device.
    pub fn has_waited(&self, state: &ListState<T>) -> bool {
        self.schedule == ScheduleKind::Automatic || state.age == Some(0) || !state.exclusions.masks_every_image
    }

    /// Takes new positions and a new cell. It returns what the exclusions, or under the automatic schedule the moves,
    /// call for.
    fn follow(&mut self, state: &mut ListState<T>, positions: Resident<T>, lattice: &Lattice) -> Result<Option<Due>> {
        lattice.check_range::<T>()?;
        let radii = state.radii;
        if state.lattice != *lattice {
            state.lattice = *lattice;
            state.exclusions.set_cell(lattice);
        }
        let masks_every_image = state.exclusions.masks_every_image;
        if masks_every_image && state.exclusions.half_spacing < radii.cutoff {
            return Ok(Some(Due::Build));
        }
        let strains = self.cells.each_ref().map(|cell| Strain::between(cell, lattice));
        follow::follow(state, positions, &strains)?;
        if !masks_every_image {
            follow::check_partners(state)?;
        }
        if !self.has_waited(state) {
            return state.check_on_cpu().map(|()| None);
        }
        let status = state.read_status()?;
        if status.has_stale_mask != 0 {
            return Ok(Some(Due::Build));
        }
        if self.schedule != ScheduleKind::Automatic {
            return Ok(None);
        }

        // A tile that is left out had no pair within `radius`. See `follow/strain.rs` for how close one can be now.
        let holds = |since: usize, radius: f64| {
            let moved = status.moved[since].sqrt() * (1.0 + CELL_MARGIN) + 2.0 * status.rounding;
            radius * strains[since].least_stretch() * (1.0 - CELL_MARGIN) - 2.0 * moved >= radii.cutoff
        };
        if !holds(0, radii.outer) {
            return Ok(Some(Due::Build));
        }
        if holds(1, radii.inner) {
            return Ok(Some(Due::Nothing));
        }
        state.status.write(PairListStatus { moved: [status.moved[0], 0.0], ..status })?;
        self.remember_prune(state)?;
        Ok(Some(Due::Prune(ListPart::ALL)))
    }

    fn remember_prune(&mut self, state: &mut ListState<T>) -> Result<()> {
        self.cells[1] = state.lattice;
        state.atoms.at_prune.copy_from(&state.atoms.points)
    }

    /// Builds the list with no prune. It waits.
    pub fn build(&mut self, state: &mut ListState<T>, positions: Resident<T>, lattice: &Lattice) -> Result<()> {
        state.age = None;
        state.read_status()?;
        check_particle_count(positions.len())?;
        lattice.check_range::<T>()?;
        state.exclusions.check(positions.len())?;
        state.status.reset()?;
        (state.lattice, self.cells) = (*lattice, [*lattice; 2]);
        let exclusions = &mut state.exclusions;
        exclusions.set_cell(lattice);
        exclusions.masks_every_image = exclusions.half_spacing >= state.radii.outer;
        state.atoms.resize(positions.len())?;
        if !positions.is_empty() {
            build::build(state, positions, &mut self.scratch)?;
        }
        if self.schedule == ScheduleKind::Automatic {
            self.remember_prune(state)?;
        }
        (state.age, state.builds) = (Some(0), state.builds + 1);
        Ok(())
    }

    pub fn prune(&mut self, state: &mut ListState<T>, prune: Prune) -> Result<()> {
        self.prunes += u64::from(matches!(prune, Prune::Rolling(_)));
        if state.atoms.count == 0 { Ok(()) } else { prune::prune(state, prune) }
    }

    /// A fresh prune after a move would drop tiles that the automatic schedule counts on.
    pub fn expect_fresh_prune_is_safe(&self, state: &ListState<T>) -> Result<()> {
        if self.schedule != ScheduleKind::Automatic || state.age == Some(0) {
            return Ok(());
        }
        Err(Cause::NotReady.error(
            "self",
            "the atoms have moved since the build, so a fresh prune could make the automatic schedule miss pairs; \
             call `rebuild` first",
        ))
    }
}
