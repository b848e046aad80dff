//! The public list, and its calls.

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Cause, Device, Positions, Real, Result};
use nearkin_nbr_search::{PairData, PairFunction};
use nearkin_sfc::Domain;
use nearkin_sfc::space::Lattice;

use crate::export::ExportScratch;
use crate::export::pairs::{PairCounts, Pairs};
use crate::forces::force_field::{Energies, ForceField};
use crate::forces::model::{ForceModel, ForceTotals};
use crate::prune::kind::{ListPart, Prune};
use crate::schedule::Schedule;
use crate::state::ListState;
use crate::sums::FunctionScratch;
use crate::tiles::ListSums;
use crate::tiles::cpu::sums::TaskSums;
use crate::tiles::gpu::SlotSums;
use crate::update::Updater;
use crate::{export, forces, sums};

/// The pairs of atoms within a cutoff, kept as tiles of 8 by 4 atoms from one step of a simulation to the next.
///
/// A build keeps the tiles within an outer radius, and prunes choose those within an inner radius, which are the ones
/// computed. Atoms keep the numbers that you gave them, and positions need not be wrapped.
///
/// After an update fails, every other call fails until an update succeeds.
#[derive(Debug)]
pub struct PairList<T> {
    pub(crate) state: ListState<T>,
    pub(crate) domain: Domain<3>,
    pub(crate) updater: Updater<T>,
    /// Where host positions are copied. It has the fault of positions on a GPU.
    staging: Buffer<u8>,
    model: Option<ForceModel<T>>,
    sums: ListSums<T>,
    function: FunctionScratch<T>,
    pub(crate) export: ExportScratch,
}

static_assertions::assert_impl_all!(PairList<f32>: Send, Sync);

impl<T: Real> PairList<T> {
    pub(crate) fn unbuilt(state: ListState<T>, domain: Domain<3>, schedule: Schedule) -> Self {
        let device = &state.device;
        let (updater, staging) = (Updater::new(device, schedule.0), Buffer::new(device));
        let sums = ListSums { on_cpu: TaskSums::default(), on_gpu: SlotSums::new(device) };
        let (function, export) = (FunctionScratch::new(device), ExportScratch::new(device));
        Self { state, domain, updater, staging, model: None, sums, function, export }
    }

    /// The device that holds the list.
    pub fn device(&self) -> &Device {
        &self.state.device
    }

    /// Takes new positions, and prunes or rebuilds as the [`Schedule`] says, which also says when this
    /// waits. The list keeps a copy. Their number may change, and wrapping them into the cell does not count as a move.
    ///
    /// # Errors
    ///
    /// If a coordinate is not finite or is over 2^29 cells from the origin, an exclusion names an atom that is not
    /// there, or the outer radius reaches over 2^24 images. If the update does not wait, the next call that does
    /// returns a bad coordinate, and so do the [forces](PairList::forces).
    pub fn update<'a>(&mut self, positions: impl Into<Positions<'a, T, 3>>) -> Result<()> {
        self.take(positions.into(), Updater::update)
    }

    /// As [`PairList::update`], with a new cell.
    pub fn update_in<'a>(&mut self, positions: impl Into<Positions<'a, T, 3>>, domain: Domain<3>) -> Result<()> {
        self.domain = domain;
        self.update(positions)
    }

    /// Builds the list anew from `positions`, with no prune: it computes every tile whose boxes are within the outer
    /// radius. A fixed schedule counts its updates from here. It waits, and fails as [`PairList::update`] does.
    pub fn rebuild<'a>(&mut self, positions: impl Into<Positions<'a, T, 3>>) -> Result<()> {
        self.take(positions.into(), Updater::build)
    }

    fn take(
        &mut self,
        positions: Positions<T, 3>,
        step: impl FnOnce(&mut Updater<T>, &mut ListState<T>, Resident<T>, &Lattice) -> Result<()>,
    ) -> Result<()> {
        Resident::new(positions, &mut self.staging)
            .and_then(|positions| step(&mut self.updater, &mut self.state, positions, self.domain.lattice()))
            .and_then(|()| if self.updater.has_waited(&self.state) { self.staging.check() } else { Ok(()) })
            .and_then(|()| self.state.check_squares::<f64>())
            .inspect_err(|_| self.state.age = None)
    }

    /// Drops, until the next build, the tiles with no two atoms within the outer radius. From then on the list computes
    /// those with two within the inner radius. It does not wait.
    ///
    /// # Errors
    ///
    /// Under the automatic schedule, if there has been an update since the build.
    pub fn prune_fresh(&mut self) -> Result<()> {
        self.state.expect_built()?;
        self.updater.expect_fresh_prune_is_safe(&self.state)?;
        self.updater.prune(&mut self.state, Prune::Fresh)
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
        self.updater.prune(&mut self.state, Prune::Rolling(ListPart { index: part, count: parts }))
    }

    /// Returns, once, the bad coordinate or force that an earlier call on a GPU met. It waits.
    pub fn check(&mut self) -> Result<()> {
        self.state.expect_built()?;
        self.staging.check().inspect_err(|_| self.state.age = None)?;
        self.state.read_status().map(drop)
    }

    /// Copies the force field that [`PairList::forces`] computes. Set it again if the number of atoms changes.
    ///
    /// # Errors
    ///
    /// If an array does not have an entry for each atom, a value is not finite, a sigma or epsilon is negative, a type
    /// is not in the table, or the table is not square and symmetric. Then the list keeps the force field that it had.
    pub fn set_force_field(&mut self, field: &ForceField) -> Result<()> {
        self.state.expect_built()?;
        self.model = Some(ForceModel::new(self.device(), field, self.state.atoms.count, self.state.radii.cutoff)?);
        Ok(())
    }

    /// Overwrites `out` with the force on each atom, and computes nothing else. It does not wait.
    ///
    /// In `f32`, a pair within rounding of the cutoff may count either way. The last bits may differ between runs.
    ///
    /// # Errors
    ///
    /// If there is no force field for these atoms, or a force is not finite. On a GPU that last error comes from `out`
    /// when it is downloaded or checked, and from the list's next call that waits.
    pub fn forces(&mut self, out: &mut Buffer<[T; 3]>) -> Result<()> {
        self.compute(out, false).and_then(|_| self.state.check_on_cpu()).inspect_err(|_| out.truncate(0))
    }

    /// As [`PairList::forces`], with the energies and the virial. It waits.
    pub fn forces_and_energies(&mut self, out: &mut Buffer<[T; 3]>) -> Result<Energies> {
        let checked = self.compute(out, true).and_then(|totals| self.check().map(|()| totals));
        let totals = checked.inspect_err(|_| out.truncate(0))?;
        forces::energies(totals, self.model.as_ref().map_or(0.0, |model| model.self_energy))
    }

    fn compute(&mut self, out: &mut Buffer<[T; 3]>, with_totals: bool) -> Result<ForceTotals> {
        self.state.expect_built()?;
        self.device().expect_same(out.device(), "out")?;
        let missing = || Cause::NotReady.error("self", "the list has no force field; call `set_force_field`");
        let model = self.model.as_mut().ok_or_else(missing)?;
        let totals = forces::compute(&mut self.state, model, with_totals, &mut self.sums, out)?;
        out.inherit_fault(&self.staging).map(|()| totals)
    }

    /// Sums `function` over each atom's pairs within the cutoff. Row k of `out` belongs to atom k. It does not wait,
    /// except to compile the function on its first use on a GPU.
    ///
    /// The function sees exactly the pairs of [`PairList::export`], from both sides, and the excluded ones with
    /// `is_excluded`. With a [parity](PairFunction::PARITY), one evaluation serves both sides. In a periodic cell a
    /// pair's vector may be off by a few roundings of the cell's size. The last bits may differ between runs.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Compile`](crate::ErrorKind::Compile) with the compiler's message, if the function's CUDA has a
    /// mistake, and an error if an array of `data` does not fit. After an error `out` is empty.
    pub fn sum<F: PairFunction<T>>(
        &mut self,
        function: &F,
        data: &PairData<T>,
        out: &mut Buffer<F::Sums>,
    ) -> Result<()> {
        let scratch = (&mut self.function, &mut self.sums);
        sums::sum((&self.state, &self.staging), (function, data), scratch, out).inspect_err(|_| out.truncate(0))
    }

    /// Overwrites `out` with the list's pairs whose [distance](crate::Domain::distance) is strictly below the cutoff.
    /// Under the automatic schedule, those are all that there are. It waits. After an error `out` is empty.
    pub fn export(&mut self, out: &mut Pairs) -> Result<()> {
        out.clear();
        self.device().expect_same(out.atoms.device(), "out")?;
        self.find_pairs(Some(out)).map(drop).inspect_err(|_| out.clear())
    }

    pub(crate) fn find_pairs(&mut self, out: Option<&mut Pairs>) -> Result<PairCounts> {
        self.check()?;
        export::find_pairs(&self.state, &mut self.export, out)
    }
}
