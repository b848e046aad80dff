//! The public list, and its calls.

use nearkin_kernels::{Buffer, Cause, Device, Real, Result};
use nearkin_nbr_search::{PairData, PairFunction};
use nearkin_sfc::Domain;

use crate::build::BuildScratch;
use crate::export::gpu::ExportRows;
use crate::export::pairs::{PairCounts, Pairs};
use crate::forces::force_field::{Energies, ForceField};
use crate::forces::model::{ForceModel, ForceTotals};
use crate::schedule::{Schedule, ScheduleKind};
use crate::state::ListState;
use crate::sums::FunctionScratch;
use crate::tiles::ListSums;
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
    pub(crate) schedule: ScheduleKind,
    pub(crate) domain: Domain<3>,
    /// The domains of the state's `at_build` and `at_prune`.
    pub(crate) earlier: [Domain<3>; 2],
    /// Where host positions are copied. It has the fault of positions on a GPU.
    pub(crate) staging: Buffer<u8>,
    pub(crate) build: BuildScratch<T>,
    pub(crate) export: ExportRows,
    model: Option<ForceModel<T>>,
    sums: ListSums<T>,
    function: FunctionScratch<T>,
}

static_assertions::assert_impl_all!(PairList<f32>: Send, Sync);

impl<T: Real> PairList<T> {
    pub(crate) fn unbuilt(state: ListState<T>, domain: Domain<3>, Schedule(schedule): Schedule) -> Self {
        let device = &state.device;
        let (staging, build, export) = (Buffer::new(device), BuildScratch::new(device), ExportRows::new(device));
        let (sums, function) = (ListSums::new(device), FunctionScratch::new(device));
        Self { state, schedule, domain, earlier: [domain; 2], staging, build, export, model: None, sums, function }
    }

    /// The device that holds the list.
    pub fn device(&self) -> &Device {
        &self.state.device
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
        self.model = Some(ForceModel::of(self.device(), field, self.state.atoms.count, self.state.radii.cutoff)?);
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
