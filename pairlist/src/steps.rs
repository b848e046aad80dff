//! The steps of a build and of an update, in order. They are the same on every device.

use std::array::from_fn;

use nearkin_kernels::data::{Fault, NO_FAULT, Resident};
use nearkin_kernels::{Buffer, Real, Result, invalid};
use nearkin_octree::Octree;
use nearkin_octree::build::check_particle_count;
use nearkin_octree::layout::Point;
use nearkin_sfc::space::Lattice;

use crate::backend::{self, Backend, Prune};
use crate::fault::describe;
use crate::layout::Status;
use crate::schedule::{Due, Kind, Part};
use crate::size;
use crate::state::State;
use crate::strain::Strain;

/// The octree only sorts here. Its leaves need be no finer than a super-cluster.
const BUCKET_SIZE: u32 = 128;
/// Covers the float64 rounding in a strain, a distance moved or a fractional coordinate, also in a very skewed cell.
const MARGIN: f64 = 1e-5;

#[derive(Debug)]
pub(crate) struct Steps<T> {
    pub state: State<T>,
    pub backend: Box<dyn Backend<T>>,
    pub builds: u64,
    pub prunes: u64,
    schedule: Kind,
    /// The updates since the build, or `None` if the list has to be built before it is used.
    age: Option<usize>,
    /// The cells at the build and at `at_prune`.
    cells: [Lattice; 2],
    wrapped: Buffer<Point<T>>,
    curve: Octree<T, 3>,
}

fn periodic_axes(lattice: &Lattice) -> [bool; 3] {
    lattice.cell.map(|vector| vector != [0.0; 3])
}

impl<T: Real> Steps<T> {
    pub fn new(state: State<T>, schedule: Kind) -> Self {
        let device = &state.device;
        let (backend, wrapped, curve) =
            (backend::new(device), Buffer::new(device), Octree::for_walks(device, BUCKET_SIZE));
        Self { state, backend, builds: 0, prunes: 0, schedule, age: None, cells: [Lattice::OPEN; 2], wrapped, curve }
    }

    pub fn forget(&mut self) {
        self.age = None;
    }

    pub fn expect_built(&self) -> Result<()> {
        self.age.map(drop).ok_or_else(|| invalid("the list is empty, because its last update failed; update it again"))
    }

    /// Waits for the status. A fault in it is returned once, and a bad position calls for a new build.
    pub fn status(&mut self) -> Result<Status> {
        let status = self.state.status.read_one(0)?;
        // A bad force is the likely cause of a bad position.
        let Some(fault) = Fault::from_slot(status.force_fault).or(Fault::from_slot(status.position_fault)) else {
            return Ok(status);
        };
        if status.position_fault != NO_FAULT {
            self.forget();
        }
        self.state.status.write(&[Status { position_fault: NO_FAULT, force_fault: NO_FAULT, ..status }])?;
        Err(describe(fault))
    }

    /// The CPU has nothing to wait for, so it returns a fault at once.
    pub fn check_on_cpu(&mut self) -> Result<()> {
        if self.state.device.is_cpu() { self.status().map(drop) } else { Ok(()) }
    }

    pub fn update(&mut self, positions: Resident<T>, lattice: &Lattice) -> Result<()> {
        let is_alike =
            positions.len() == self.state.atoms.count && periodic_axes(lattice) == periodic_axes(&self.cells[0]);
        let age = self.age.filter(|_| is_alike && !positions.is_empty()).map(|age| age.saturating_add(1));
        let due = match (age, self.schedule) {
            (None, _) => Due::Build,
            (Some(age), Kind::Fixed(intervals)) => intervals.due(age),
            _ => Due::Nothing,
        };
        self.age = age;
        let due = if matches!(due, Due::Build) { due } else { self.follow(positions, lattice)?.unwrap_or(due) };
        match due {
            Due::Nothing => Ok(()),
            Due::Prune(part) => self.prune(Prune::Rolling(part)),
            Due::Build => {
                let device = self.state.device.clone();
                let task = device.task(2);
                task.part(1, || self.build(positions, lattice))?;
                task.part(1, || self.prune(Prune::Fresh))
            }
        }
    }

    /// Whether the last update or build has waited for the device.
    pub fn has_waited(&self) -> bool {
        self.schedule == Kind::Automatic || self.age == Some(0) || !self.state.exclusions.masks_every_image
    }

    /// Takes new positions and a new cell. It returns what the exclusions, or under the automatic schedule the moves,
    /// call for.
    fn follow(&mut self, positions: Resident<T>, lattice: &Lattice) -> Result<Option<Due>> {
        lattice.check_range::<T>()?;
        let (radii, state) = (self.state.radii, &mut self.state);
        if state.lattice != *lattice {
            state.lattice = *lattice;
            state.exclusions.set_cell(lattice);
        }
        let masks_every_image = state.exclusions.masks_every_image;
        if masks_every_image && state.exclusions.half_spacing < radii.cutoff {
            return Ok(Some(Due::Build));
        }
        let strains = self.cells.each_ref().map(|cell| Strain::between(cell, lattice));
        self.backend.follow(state, positions, &strains)?;
        if !masks_every_image {
            self.backend.check_partners(state)?;
        }
        if !self.has_waited() {
            return self.check_on_cpu().map(|()| None);
        }
        let status = self.status()?;
        if status.has_stale_mask != 0 {
            return Ok(Some(Due::Build));
        }
        if self.schedule != Kind::Automatic {
            return Ok(None);
        }

        // A tile that is left out had no pair within `radius`. See `strain.rs` for how close one can be now.
        let holds = |since: usize, radius: f64| {
            let moved = status.moved[since].sqrt() * (1.0 + MARGIN) + 2.0 * status.rounding;
            radius * strains[since].least_stretch() * (1.0 - MARGIN) - 2.0 * moved >= radii.cutoff
        };
        if !holds(0, radii.outer) {
            return Ok(Some(Due::Build));
        }
        if holds(1, radii.inner) {
            return Ok(Some(Due::Nothing));
        }
        self.state.status.write(&[Status { moved: [status.moved[0], 0.0], ..status }])?;
        self.remember_prune()?;
        Ok(Some(Due::Prune(Part::ALL)))
    }

    fn remember_prune(&mut self) -> Result<()> {
        self.cells[1] = self.state.lattice;
        self.state.atoms.at_prune.copy_from(&self.state.atoms.points)
    }

    /// Builds the list with no prune. It waits.
    pub fn build(&mut self, positions: Resident<T>, lattice: &Lattice) -> Result<()> {
        self.forget();
        self.status()?;
        check_particle_count(positions.len())?;
        lattice.check_range::<T>()?;
        self.state.exclusions.check(positions.len())?;
        self.state.status.write(&[Status::fresh()])?;
        (self.state.lattice, self.cells) = (*lattice, [*lattice; 2]);
        let exclusions = &mut self.state.exclusions;
        exclusions.set_cell(lattice);
        exclusions.masks_every_image = exclusions.half_spacing >= self.state.radii.outer;
        self.state.atoms.resize(positions.len())?;
        if !positions.is_empty() {
            self.cluster_and_search(positions)?;
        }
        if self.schedule == Kind::Automatic {
            self.remember_prune()?;
        }
        (self.age, self.builds) = (Some(0), self.builds + 1);
        Ok(())
    }

    fn cluster_and_search(&mut self, positions: Resident<T>) -> Result<()> {
        let device = self.state.device.clone();
        let task = device.task(100);
        self.wrapped.resize_for_overwrite(positions.len())?;
        task.part(1, || self.backend.wrap(&mut self.state, positions, &mut self.wrapped))?;
        task.part(5, || self.curve.sort_and_build(Resident::from_rows(&self.wrapped, 3), None))?;
        let status = self.status()?;
        let images = self.images_in_reach(&status)?;

        let (state, backend) = (&mut self.state, &mut self.backend);
        state.boxes.resize(state.atoms.super_clusters())?;
        task.part(2, || backend.cluster(state, self.curve.points()))?;
        size::check_room(state)?;
        task.part(1, || backend.follow(state, positions, &[Strain::default(); 2]))?;
        task.part(1, || backend.find_partners(state))?;
        task.part(90, || backend.search(state, images))
    }

    /// How many reduced cells away, on each axis, a pair within the outer radius can be. It sets the longest shift.
    fn images_in_reach(&mut self, status: &Status) -> Result<[i32; 3]> {
        let (lattice, outer) = (&self.state.lattice, self.state.radii.outer);
        let cells = |inverse_height: f64| 2.0 * status.spread + (outer + 3.0 * status.rounding) * inverse_height;
        let images = lattice
            .inverse_height
            .map(|inverse| if inverse > 0.0 { cells(inverse) * (1.0 + MARGIN) } else { 0.0 } as i32);
        if lattice.count_images([images.map(|last| -last), images]).is_none() {
            return Err(invalid(format!(
                "the outer radius {outer:?} reaches more than 2^24 periodic images of the cell; check the units of both"
            )));
        }
        // An exclusion's nearest image may be two cells away.
        let along: [[i32; 3]; 3] =
            from_fn(|k| lattice.shift_of(from_fn(|axis| i32::from(axis == k) * images[k].max(2))));
        self.state.longest_shift = from_fn(|axis| along.iter().map(|shift| shift[axis].abs()).sum());
        Ok(images)
    }

    pub fn prune(&mut self, prune: Prune) -> Result<()> {
        self.prunes += u64::from(matches!(prune, Prune::Rolling(_)));
        if self.state.atoms.count == 0 { Ok(()) } else { self.backend.prune(&mut self.state, prune) }
    }

    /// A fresh prune after a move would drop tiles that the automatic schedule counts on.
    pub fn expect_fresh_prune_is_safe(&self) -> Result<()> {
        if self.schedule != Kind::Automatic || self.age == Some(0) {
            return Ok(());
        }
        Err(invalid(
            "the atoms have moved since the build, so a fresh prune could make the automatic schedule miss pairs; \
             call `rebuild` first",
        ))
    }
}
