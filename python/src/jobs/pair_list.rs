//! A cluster pair list with its built-in forces.

use nearkin::Result;
use nearkin::dynamic::{self, PairListOptions};
use nearkin::pairlist::{self, ForceField, Mixing, Pairs, Schedule};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments::array::{Array, Output};
use crate::arguments::cells::{self, Cells};
use crate::arguments::words::Word;
use crate::errors::renamed;
use crate::running::runner::{Runner, Stream};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    cutoff: f64,
    radii: Option<(f64, f64)>,
    schedule: Option<FixedSchedule>,
    exclusions: Option<Array>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct FixedSchedule {
    build_every: usize,
    prune_every: usize,
    parts: usize,
}

#[derive(FromPyObject)]
enum LennardJones {
    #[pyo3(from_item_all)]
    Mixed { mixing: Word<Mixing>, sigmas: Array, epsilons: Array, shifted: bool },
    #[pyo3(from_item_all)]
    ByType { types: Array, table: Array, shifted: bool },
}

impl LennardJones {
    fn view<'a>(&'a self, runner: &'a Runner) -> Result<pairlist::LennardJones<'a>> {
        let (term, &shifted) = match self {
            Self::Mixed { mixing, sigmas, epsilons, shifted } => {
                let (sigmas, epsilons) = (sigmas.slice(runner, "sigmas")?, epsilons.slice(runner, "epsilons")?);
                (pairlist::LennardJones::mixed(mixing.0, sigmas, epsilons), shifted)
            }
            Self::ByType { types, table, shifted } => {
                (pairlist::LennardJones::by_type(types.slice(runner, "types")?, table.slice(runner, "table")?), shifted)
            }
        };
        Ok(if shifted { term.shifted() } else { term })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Coulomb {
    charges: Array,
    constant: f64,
    law: CoulombLaw,
    excluded_terms: bool,
}

#[derive(FromPyObject)]
enum CoulombLaw {
    #[pyo3(from_item_all)]
    Ewald { beta: f64 },
    #[pyo3(from_item_all)]
    ReactionField { permittivity: f64 },
}

impl Coulomb {
    fn view<'a>(&'a self, runner: &'a Runner) -> Result<pairlist::Coulomb<'a>> {
        let (charges, constant) = (self.charges.slice(runner, "charges")?, self.constant);
        let term = match self.law {
            CoulombLaw::Ewald { beta } => pairlist::Coulomb::ewald(charges, constant, beta),
            CoulombLaw::ReactionField { permittivity } => {
                pairlist::Coulomb::reaction_field(charges, constant, permittivity)
            }
        };
        Ok(if self.excluded_terms { term } else { term.without_excluded_terms() })
    }
}

/// A dictionary of these fields of a struct.
macro_rules! fields {
    ($py:expr, $value:expr, $($field:ident),*) => {{
        let fields = PyDict::new($py);
        $(fields.set_item(stringify!($field), $value.$field)?;)*
        fields
    }};
}

#[pyclass(module = "nearkin._core")]
pub struct PairList {
    runner: Runner,
    atoms: usize,
    /// The argument that set the radii: unless they are given, they follow from the cutoff.
    radii_argument: &'static str,
    list: dynamic::PairList,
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
        positions: Array,
        cells: Option<Cells>,
        options: Options,
    ) -> PyResult<Self> {
        let (atoms, cell) = (positions.rows(), cells::single(cells.as_ref(), 3));
        let Options { cutoff, radii, schedule, exclusions } = options;
        let schedule = schedule.map(|fixed| Schedule::fixed(fixed.build_every, fixed.prune_every, fixed.parts));
        let radii_argument = if radii.is_some() { "radii" } else { "cutoff" };
        let list = runner.run(py, stream, atoms, || {
            let exclusions = exclusions.as_ref().map(|pairs| pairs.slice(runner, "exclusions")).transpose()?;
            let options = PairListOptions::new(cutoff).radii(radii).schedule(schedule).exclusions(exclusions);
            let name = |error| renamed(error, "radii", radii_argument);
            dynamic::PairList::new(&runner.device, positions.view(runner)?, &cell, &options).map_err(name)
        })?;
        Ok(Self { runner: runner.clone(), atoms, radii_argument, list, pairs: Pairs::new(&runner.device) })
    }

    fn update(&mut self, py: Python, stream: Stream, positions: Array, cells: Option<Cells>) -> PyResult<()> {
        let (Self { runner, atoms, radii_argument, list, .. }, cell) = (self, cells::single(cells.as_ref(), 3));
        runner.run(py, stream, positions.rows(), || {
            list.update(positions.view(runner)?, &cell).map_err(|error| renamed(error, "radii", radii_argument))?;
            *atoms = positions.rows();
            Ok(())
        })
    }

    fn set_force_field(
        &mut self,
        py: Python,
        lennard_jones: Option<LennardJones>,
        coulomb: Option<Coulomb>,
    ) -> PyResult<()> {
        let Self { runner, atoms, list, .. } = self;
        runner.run(py, None, *atoms, || {
            let mut field = ForceField::new();
            if let Some(term) = &lennard_jones {
                field = field.lennard_jones(term.view(runner)?);
            }
            if let Some(term) = &coulomb {
                field = field.coulomb(term.view(runner)?);
            }
            list.set_force_field(&field)
        })
    }

    fn forces(&mut self, py: Python, stream: Stream, out: Output) -> PyResult<()> {
        let Self { runner, atoms, list, .. } = self;
        runner.run(py, stream, *atoms, || list.forces(out.view(runner)?))
    }

    /// Gives the fields of Python's `Energies`.
    fn forces_and_energies<'py>(
        &mut self,
        py: Python<'py>,
        stream: Stream,
        out: Output,
    ) -> PyResult<Bound<'py, PyDict>> {
        let Self { runner, atoms, list, .. } = self;
        let energies = runner.run(py, stream, *atoms, || list.forces_and_energies(Some(out.view(runner)?)))?;
        Ok(fields!(py, energies, lennard_jones, coulomb_pairs, coulomb_excluded, coulomb_self, virial))
    }

    /// Gives the number of pairs, and of the excluded ones at their end.
    fn find_pairs(&mut self, py: Python) -> PyResult<(usize, usize)> {
        let Self { runner, atoms, list, pairs, .. } = self;
        runner.run(py, None, *atoms, || list.export(pairs))?;
        Ok((pairs.atoms().len(), pairs.excluded()))
    }

    fn take_pairs(&mut self, py: Python, stream: Stream, atoms: Output, shifts: Output) -> PyResult<()> {
        let (runner, pairs) = (&self.runner, std::mem::replace(&mut self.pairs, Pairs::new(&self.runner.device)));
        runner.run(py, stream, 0, || {
            atoms.view(runner)?.copy_from(pairs.atoms())?;
            shifts.view(runner)?.copy_from(pairs.shifts())
        })
    }

    /// Gives the fields of Python's `PairListStats`.
    fn stats<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let Self { runner, atoms, list, .. } = self;
        let stats = runner.run(py, None, *atoms, || list.stats())?;
        let fields = fields!(py, stats, builds, prunes, built_tiles, outer_tiles, inner_tiles, pairs, excluded_pairs);
        fields.set_item("share_in_range", stats.share_in_range()).map(|()| fields)
    }

    fn audit(&mut self, py: Python) -> PyResult<u64> {
        let Self { runner, atoms, list, .. } = self;
        runner.run(py, None, *atoms, || list.audit())
    }
}
