//! The public list, and its calls.

use nearkin_kernels::{Buffer, Cause, Device, Pod, Real, Result};
use nearkin_nbr_search::{PairData, PairFunction};
use nearkin_sfc::Domain;

use crate::build::BuildScratch;
use crate::export::gpu::ExportRows;
use crate::export::pairs::{PairCounts, Pairs};
use crate::forces::force_field::{AtomTerms, Energies, ForceField};
use crate::forces::{Atoms, Forces};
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
    pub(crate) forces: Option<Forces<T>>,
    sums: ListSums<T>,
    function: FunctionScratch<T>,
}

static_assertions::assert_impl_all!(PairList<f32>: Send, Sync);

impl<T: Real> PairList<T> {
    pub(crate) fn unbuilt(state: ListState<T>, domain: Domain<3>, Schedule(schedule): Schedule) -> Self {
        let device = &state.device;
        let (staging, build, export) = (Buffer::new(device), BuildScratch::new(device), ExportRows::new(device));
        let (sums, function) = (ListSums::new(device), FunctionScratch::new(device));
        Self { state, schedule, domain, earlier: [domain; 2], staging, build, export, forces: None, sums, function }
    }

    /// The device that holds the list.
    pub fn device(&self) -> &Device {
        &self.state.device
    }

    /// Returns, once, the bad coordinate or force that an earlier call on a GPU met. It waits.
    pub fn check(&mut self) -> Result<()> {
        self.state.expect_built()?;
        self.staging.check().inspect_err(|_| self.state.age = None)?;
        self.catch_up()
    }

    /// Copies the force field that [`PairList::forces`] computes. Set it again if the number of atoms changes.
    ///
    /// Under PME it chooses the mesh, by comparing the forces on the atoms as they are with those of a finer one.
    ///
    /// # Errors
    ///
    /// If an array does not have an entry for each atom, a value is not finite, a sigma or epsilon is negative, a type
    /// is not in the table, or a table is not square and symmetric; if a cutoff or a switch lies beyond the list's
    /// cutoff, or a tabulated term ends before it; and if PME or a tail lacks three periodic axes. Then the list keeps
    /// the force field that it had.
    pub fn set_force_field(&mut self, field: &ForceField) -> Result<()> {
        self.state.expect_built()?;
        let mut atoms = Atoms { state: &mut self.state, domain: &self.domain, sums: &mut self.sums };
        self.forces = Some(Forces::new(field, &mut atoms)?);
        Ok(())
    }

    /// Overwrites `out` with the force on each atom, and computes nothing else. It does not wait, except that PME
    /// checks its mesh again after 8, 64, 512 and so on builds, and when the cell has grown by 4% or shrunk by 20%.
    ///
    /// In `f32`, a pair within rounding of the cutoff may count either way. The last bits may differ between runs.
    ///
    /// # Errors
    ///
    /// If there is no force field for these atoms, or a force is not finite. On a GPU that last error comes from `out`
    /// when it is downloaded or checked, and from the list's next call that waits.
    pub fn forces(&mut self, out: &mut Buffer<[T; 3]>) -> Result<()> {
        self.compute(out, Forces::forces).and_then(|()| self.state.check_on_cpu()).inspect_err(|_| out.truncate(0))
    }

    /// As [`PairList::forces`], with the energies and the virial. It waits.
    pub fn forces_and_energies(&mut self, out: &mut Buffer<[T; 3]>) -> Result<Energies> {
        let checked = self.compute(out, Forces::forces_and_energies).and_then(|found| self.check().map(|()| found));
        forces::expect_finite(checked.inspect_err(|_| out.truncate(0))?)
    }

    /// As [`PairList::forces_and_energies`], and overwrites `terms` with each atom's share of the energy and the virial.
    /// That takes a second pass over the pairs, and under PME six more over the mesh.
    pub fn forces_and_energies_per_atom(
        &mut self,
        out: &mut Buffer<[T; 3]>,
        terms: &mut Buffer<AtomTerms<T>>,
    ) -> Result<Energies> {
        let device = self.device().clone();
        let task = device.task(3);
        terms.truncate(0);
        let energies = task.part(1, || self.forces_and_energies(out))?;
        let found = task.part(2, || self.compute(terms, Forces::atom_terms)).and_then(|()| terms.check());
        found.map(|()| energies).inspect_err(|_| terms.truncate(0))
    }

    fn compute<V: Pod, R>(
        &mut self,
        out: &mut Buffer<V>,
        step: impl FnOnce(&mut Forces<T>, &mut Atoms<T>, &mut Buffer<V>) -> Result<R>,
    ) -> Result<R> {
        self.state.expect_built()?;
        self.device().expect_same(out.device(), "out")?;
        let missing = || Cause::NotReady.error("self", "the list has no force field; call `set_force_field`");
        let mut atoms = Atoms { state: &mut self.state, domain: &self.domain, sums: &mut self.sums };
        let found = step(self.forces.as_mut().ok_or_else(missing)?, &mut atoms, out)?;
        out.inherit_fault(&self.staging).map(|()| found)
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
