//! A cluster pair list with its built-in forces, in a precision that is chosen at run time.

use nearkin_kernels::Result;
use nearkin_pairlist::{self as pairlist, Coulomb, Energies, ForceField, LennardJones, Mixing, Pairs, Schedule};
use pyo3::prelude::*;

use crate::array::{Array, Float, Output};
use crate::domain::{Cells, domain};
use crate::runner::{Runner, Stream};

/// The cutoff, the inner and outer radii, the numbers of a fixed schedule, and the excluded pairs.
#[derive(FromPyObject)]
struct Settings(f64, Option<(f64, f64)>, Option<(usize, usize, usize)>, Option<Array>);

/// Whether it is shifted, and its arrays: sigmas and epsilons with whether they mix geometrically, or else types and
/// their table.
#[derive(FromPyObject)]
struct Dispersion(bool, Array, Array, Option<bool>);

/// Charges, the constant, whether the law is Ewald's, its beta or else the permittivity, and whether excluded pairs
/// have terms.
#[derive(FromPyObject)]
struct Electrostatics(Array, f64, bool, f64, bool);

impl Dispersion {
    fn term(&self) -> Result<LennardJones<'_>> {
        let Self(is_shifted, first, second, is_geometric) = self;
        let term = match is_geometric {
            Some(true) => LennardJones::mixed(Mixing::Geometric, first.slice()?, second.slice()?),
            Some(false) => LennardJones::mixed(Mixing::LorentzBerthelot, first.slice()?, second.slice()?),
            None => LennardJones::by_type(first.slice()?, second.slice()?),
        };
        Ok(if *is_shifted { term.shifted() } else { term })
    }
}

impl Electrostatics {
    fn term(&self) -> Result<Coulomb<'_>> {
        let &Self(ref charges, constant, is_ewald, parameter, has_excluded_terms) = self;
        let law = if is_ewald { Coulomb::ewald } else { Coulomb::reaction_field };
        let term = law(charges.slice()?, constant, parameter);
        Ok(if has_excluded_terms { term } else { term.without_excluded_terms() })
    }
}

enum List {
    Single(pairlist::PairList<f32>),
    Double(pairlist::PairList<f64>),
}

/// Evaluates `$body` with `$list` as the list of either precision.
macro_rules! either {
    ($any:expr, $list:ident => $body:expr) => {
        match $any {
            List::Single($list) => $body,
            List::Double($list) => $body,
        }
    };
}

fn build<T: Float>(
    runner: &Runner,
    positions: &Array,
    cells: Option<&Cells>,
    Settings(cutoff, radii, schedule, exclusions): &Settings,
) -> Result<pairlist::PairList<T>> {
    let mut builder = pairlist::PairList::builder(&runner.device, *cutoff).domain(domain(&runner.device, cells)?);
    if let Some((inner, outer)) = *radii {
        builder = builder.radii(inner, outer);
    }
    if let Some((build_every, prune_every, parts)) = *schedule {
        builder = builder.schedule(Schedule::fixed(build_every, prune_every, parts));
    }
    if let Some(exclusions) = exclusions {
        builder = builder.exclusions(exclusions.slice()?);
    }
    builder.build(positions.positions(runner)?)
}

fn forces<T: Float>(
    list: &mut pairlist::PairList<T>,
    runner: &Runner,
    output: &Output,
    with_energies: bool,
) -> Result<Option<Energies>> {
    let mut forces = output.buffer(runner)?;
    let energies = match with_energies {
        true => Some(list.forces_and_energies(&mut forces)?),
        // The list's own check takes the fault, which would otherwise fail its next update too.
        false => list.forces(&mut forces).and_then(|()| list.check()).map(|()| None)?,
    };
    output.receive(runner, &forces).map(|()| energies)
}

#[pyclass(module = "nearkin._core")]
pub struct PairList {
    runner: Runner,
    atoms: usize,
    list: List,
    /// What `find_pairs` found, until `take_pairs`.
    pairs: Pairs,
}

#[pymethods]
impl PairList {
    #[new]
    fn new(
        py: Python,
        runner: &Runner,
        stream: Stream,
        is_float64: bool,
        positions: Array,
        cells: Option<Cells>,
        settings: Settings,
    ) -> PyResult<Self> {
        let (atoms, cells) = (positions.rows(), cells.as_ref());
        let list = runner.run(py, stream, atoms, || match is_float64 {
            true => build(runner, &positions, cells, &settings).map(List::Double),
            false => build(runner, &positions, cells, &settings).map(List::Single),
        })?;
        Ok(Self { runner: runner.clone(), atoms, list, pairs: Pairs::new(&runner.device) })
    }

    fn update(&mut self, py: Python, stream: Stream, positions: Array, cells: Option<Cells>) -> PyResult<()> {
        let Self { runner, atoms, list, .. } = self;
        let (positions, cells) = (&positions, cells.as_ref());
        runner.run(py, stream, positions.rows(), || {
            either!(list, list => list.update_in(positions.positions(runner)?, domain(&runner.device, cells)?))?;
            *atoms = positions.rows();
            Ok(())
        })
    }

    fn set_force_field(
        &mut self,
        py: Python,
        dispersion: Option<Dispersion>,
        electrostatics: Option<Electrostatics>,
    ) -> PyResult<()> {
        let Self { runner, atoms, list, .. } = self;
        runner.run(py, None, *atoms, || {
            let mut field = ForceField::new();
            if let Some(dispersion) = &dispersion {
                field = field.lennard_jones(dispersion.term()?);
            }
            if let Some(electrostatics) = &electrostatics {
                field = field.coulomb(electrostatics.term()?);
            }
            either!(list, list => list.set_force_field(&field))
        })
    }

    /// Gives the four energies and the virial, if they are asked for.
    #[expect(clippy::type_complexity)]
    fn forces(
        &mut self,
        py: Python,
        stream: Stream,
        output: Output,
        with_energies: bool,
    ) -> PyResult<Option<([f64; 4], [[f64; 3]; 3])>> {
        let Self { runner, atoms, list, .. } = self;
        let work = || either!(list, list => forces(list, runner, &output, with_energies));
        Ok(runner.run(py, stream, *atoms, work)?.map(|energies| {
            let Energies { lennard_jones, coulomb_pairs, coulomb_excluded, coulomb_self, virial, .. } = energies;
            ([lennard_jones, coulomb_pairs, coulomb_excluded, coulomb_self], virial)
        }))
    }

    /// Gives the number of pairs, and of the excluded ones at their end.
    fn find_pairs(&mut self, py: Python) -> PyResult<(usize, usize)> {
        let Self { runner, atoms, list, pairs } = self;
        runner.run(py, None, *atoms, || either!(list, list => list.export(pairs)))?;
        Ok((pairs.atoms().len(), pairs.excluded()))
    }

    fn take_pairs(&mut self, py: Python, stream: Stream, atoms: Output, shifts: Output) -> PyResult<()> {
        let (runner, pairs) = (&self.runner, std::mem::replace(&mut self.pairs, Pairs::new(&self.runner.device)));
        runner.run(py, stream, 0, || {
            atoms.receive(runner, pairs.atoms()).and_then(|()| shifts.receive(runner, pairs.shifts()))
        })
    }

    /// Gives the fields of `Stats` in order, and the share in range.
    fn stats(&mut self, py: Python) -> PyResult<([u64; 7], f64)> {
        let Self { runner, atoms, list, .. } = self;
        let stats = runner.run(py, None, *atoms, || either!(list, list => list.stats()))?;
        let pairlist::Stats { builds, prunes, built_tiles, outer_tiles, inner_tiles, pairs, excluded_pairs, .. } =
            stats;
        Ok(([builds, prunes, built_tiles, outer_tiles, inner_tiles, pairs, excluded_pairs], stats.share_in_range()))
    }

    fn audit(&mut self, py: Python) -> PyResult<u64> {
        let Self { runner, atoms, list, .. } = self;
        runner.run(py, None, *atoms, || either!(list, list => list.audit()))
    }
}
