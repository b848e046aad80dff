//! The steps of one call on several ranks, for `nearkin-partition`.
//!
//! The bodies are balanced by the work of this call. Each rank then gets the others' masses: as they are where they are
//! near its targets, and farther off as a few *stand-ins* for each node of a pruned tree. It solves for its targets as
//! one rank would. In a periodic cell it gets only what is within the short range, and the mesh is summed over the ranks.
//! One audit judges the targets of all, and a miss is followed by a finer pass. Last, each row goes back to its caller.

mod audit;
mod peers;
mod share;

use nearkin_kernels::data::Fault;
use nearkin_kernels::host::simd::Scalar;
use nearkin_kernels::host::{collect, filled};
use nearkin_kernels::ranks::Shuffle;
use nearkin_kernels::{Cause, Device, Pod, Ranks, Real, Result};

pub use self::peers::{Body, Imports, Opening, Peers};
use self::share::Share;
use crate::bodies::{Bodies, Combine};
use crate::fault::row_fault;
use crate::field::{Field, Report};
use crate::input::InputScan;
use crate::input::arrays::{Input, StagedInput};
use crate::input::status::InputStatus;
use crate::periodic::SharedMesh;
use crate::query::{Query, Wants};
use crate::refinement::Refinement;
use crate::settings::{Accuracy, Method, Settings};
use crate::solver::AnySolver;
use crate::stages::Stages;
use crate::tree::out_of_reach;

/// The work of a body that is no target, beside that of one.
const SOURCE_WEIGHT: f64 = 0.125;
/// Up to this many sources, `Auto` gives every rank all of them.
const FEW_SOURCES: u64 = 1 << 12;
/// Up to this many, so does a call that the passes leave out of reach.
const MOST_GATHERED: u64 = 1 << 22;
/// In open space a rank's own tree gets this share of the tolerance.
const OWN_SHARE: f64 = 0.9;
/// The opening angle is this times the cube root of the error that is aimed at, and at most this.
const ANGLE: [f64; 2] = [4.0, 0.5];

precompiled! {
    /// Runs a call within the scope of the ranks.
    pub(crate) fn solve<T>(
        peers: &dyn Peers,
        solver: &mut AnySolver<T>,
        settings: &Settings,
        bodies: &Bodies<T>,
        query: &Query<T>,
        out: &mut Field<T>,
    ) -> Result<Report> {
        run(peers, solver, settings, bodies, query, out)
    }
}

fn run<T: Scalar>(
    peers: &dyn Peers,
    solver: &mut AnySolver<T>,
    settings: &Settings,
    bodies: &Bodies<T>,
    query: &Query<T>,
    out: &mut Field<T>,
) -> Result<Report> {
    let (ranks, device) = (peers.ranks(), &out.potentials.device().clone());
    let (mut staging, has_each) = (StagedInput::new(device), check_alike(ranks, settings, bodies, query)?);
    let input = Input::new(bodies, query, &mut staging)?;
    let (mut status, describe) = (InputScan::new(device).measure(&input)?, input.describe_result());
    if has_each && bodies.softening.each.is_none() && !bodies.masses.is_empty() {
        status.softenings.add(bodies.softening.length);
    }
    let status = ranks.reduce(status, InputStatus::joined)?;

    let share = Share::download(bodies, query, has_each)?;
    let rows: Vec<u32> = match (query.indices, query.points) {
        (Some(indices), _) => collect(indices.to_host()?.iter().copied())?,
        (_, points) => collect(points.map_or(0, |_| bodies.masses.len() as u32)..share.len() as u32)?,
    };
    if status.sources == 0 || !ranks.any(!rows.is_empty())? {
        let method = if settings.method == Method::Tree { Method::Tree } else { Method::Direct };
        out.resize(rows.len(), query.wants).and_then(|()| out.fill_with_zeros())?;
        return Ok(Report { method, error: None, passes: 1 });
    }
    let (mut balanced, shuffle) = Balanced::new(peers, settings, share, (&rows, query.points.is_some()))?;
    let back = shuffle.inverse()?;
    let wants = Wants { accelerations: query.wants.accelerations || settings.audits, ..query.wants };
    let solved = match ranks.together(|| balanced.solve(device, solver, &status, wants)) {
        Ok(solved) => solved,
        Err(error) => {
            // The rank that gave the target names it.
            let Some(Fault { index, code }) = row_fault(&error) else { return Err(error) };
            let is_at_fault = |row: usize| u8::from(ranks.is_own(&error) && row as u64 == index);
            let marks = balanced.return_rows(&back, &collect((0..balanced.targets.len()).map(is_at_fault))?, &rows)?;
            let row = marks.iter().position(|&mark| mark > 0);
            ranks.together(|| row.map_or(Ok(()), |row| Err(describe(Fault { index: row as u64, code }))))?;
            return Err(error);
        }
    };
    out.clear();
    if query.wants.accelerations {
        out.accelerations.write(&balanced.return_rows(&back, &solved.accelerations, &rows)?)?;
    }
    if query.wants.potentials {
        out.potentials.write(&balanced.return_rows(&back, &solved.potentials, &rows)?)?;
    }
    Ok(solved.report)
}

/// Fails unless all ranks ask for the same. It says whether any has a softening for each particle.
fn check_alike<T: Real>(ranks: &Ranks, settings: &Settings, bodies: &Bodies<T>, query: &Query<T>) -> Result<bool> {
    if query.systems.is_some() {
        let message = "a batch is not spread over ranks; give each rank whole systems, and a solver of its own";
        return Err(Cause::Conflict.error("batch", message));
    }
    let (softening, Settings { accuracy, method, domain, constant, audits, .. }) = (bodies.softening, *settings);
    ranks.expect_same("cell", domain.lattice().cell)?;
    ranks.expect_same("settings", [accuracy.expected_error(), constant, f64::from(method as u8), audits.into()])?;
    ranks.expect_same(
        "query",
        [query.points.is_some(), query.wants.accelerations, query.wants.potentials].map(u8::from),
    )?;
    let has_each = ranks.any(softening.each.is_some())?;
    let law = [softening.is_spline.into(), (softening.combine == Combine::Mean).into()];
    ranks.expect_same("softening", [law[0], law[1], if has_each { 0.0 } else { softening.length }]).map(|()| has_each)
}

/// The bodies in one rank's region.
struct Balanced<'a, T: 'static> {
    peers: &'a dyn Peers,
    settings: &'a Settings,
    share: Share<T>,
    /// Their indices, ascending.
    targets: Vec<u32>,
    are_points: bool,
}

/// The field at those targets. A part that was not wanted is empty.
struct Solved<T> {
    accelerations: Vec<[T; 3]>,
    potentials: Vec<T>,
    report: Report,
}

impl<'a, T: Scalar> Balanced<'a, T> {
    /// `rows` has the body of each of the caller's targets.
    fn new(
        peers: &'a dyn Peers,
        settings: &'a Settings,
        share: Share<T>,
        (rows, are_points): (&[u32], bool),
    ) -> Result<(Self, Shuffle)> {
        let mut is_target = filled(0_u8, share.len())?;
        rows.iter().for_each(|&body| is_target[body as usize] = 1);
        let weights = collect(is_target.iter().map(|&is_target| if is_target > 0 { 1.0 } else { SOURCE_WEIGHT }))?;
        let shuffle = peers.balance(&settings.domain, &|at| share.body(at), &weights)?;
        let targets = (0..).zip(shuffle.apply(&is_target, 1)?).filter(|&(_, is_target)| is_target > 0);
        let (targets, share) = (collect(targets.map(|(at, _)| at))?, share.shuffled(&shuffle)?);
        Ok((Self { peers, settings, share, targets, are_points }, shuffle))
    }

    /// Takes a value for each target `back`, to the caller's `rows`.
    fn return_rows<V: Pod + Send + Sync>(&self, back: &Shuffle, values: &[V], rows: &[u32]) -> Result<Vec<V>> {
        let mut by_body = filled(V::zeroed(), back.route().rows())?;
        self.targets.iter().zip(values).for_each(|(&body, &value)| by_body[body as usize] = value);
        let by_body = back.apply(&by_body, 1)?;
        collect(rows.iter().map(|&body| by_body[body as usize]))
    }

    /// `status` is that of all ranks.
    fn solve(
        &mut self,
        device: &Device,
        solver: &mut AnySolver<T>,
        status: &InputStatus,
        wants: Wants,
    ) -> Result<Solved<T>> {
        let (ranks, settings, field) = (self.peers.ranks(), self.settings, &mut Field::new(device));
        let (mut refinement, mut stages) = (Refinement::new::<T>(settings), Stages::new(device));
        let is_small = settings.method == Method::Auto && status.sources <= FEW_SOURCES;
        while !(is_small || settings.method == Method::Direct || ranks.size() == 1) {
            let mut mesh = None;
            if settings.domain.lattice().is_periodic() {
                mesh = SharedMesh::plan((ranks, settings), (status, &self.share.bodies(self.share.len())), refinement)?;
                if mesh.is_none() {
                    break;
                }
            }
            let mesh = mesh.as_ref();
            let (mut solved, estimate) = stages.sum(|| {
                let task = device.task(8);
                let solved = task.part(7, || self.pass(solver, mesh, &refinement, (wants, field)))?;
                let audit = || task.part(1, || self.audit(solver, mesh, (&solved.accelerations, field)));
                settings.audits.then(audit).transpose().map(|estimate| (solved, estimate))
            })?;
            solved.report = Report {
                method: Method::Tree,
                error: estimate.map(|estimate| estimate.error),
                passes: refinement.passes,
            };
            let Some((bound, tolerance)) = estimate.and_then(|estimate| estimate.miss(settings)) else {
                return Ok(solved);
            };
            if !refinement.follow_miss(bound, tolerance, mesh.map_or(refinement.aim, SharedMesh::error)) {
                if status.sources > MOST_GATHERED {
                    return Err(out_of_reach::<T>(tolerance, bound));
                }
                break;
            }
        }

        let everything = Opening { angle: 0.0, cutoff: f64::INFINITY, rounding: 0.0, heaviest: 0.0 };
        let solve = |_: &Bodies<T>, bodies: &Bodies<T>, query: &Query<T>, out: &mut Field<T>| {
            solver.run(settings, bodies, query, out)
        };
        let solved = stages.sum(|| self.with_imports(everything, (wants, field), solve))?;
        Ok(Solved { report: joined(ranks, solved.report, !self.targets.is_empty())?, ..solved })
    }

    fn pass(
        &mut self,
        solver: &mut AnySolver<T>,
        mesh: Option<&SharedMesh>,
        refinement: &Refinement,
        out: (Wants, &mut Field<T>),
    ) -> Result<Solved<T>> {
        let angle = (ANGLE[0] * refinement.aim.cbrt()).min(ANGLE[1]);
        let opening = Opening {
            angle,
            cutoff: mesh.map_or(f64::INFINITY, SharedMesh::cutoff),
            rounding: T::epsilon().into(),
            heaviest: T::max_value().into(),
        };
        // The audit of all ranks follows. Only after a miss does each check its own sum too, to refine it as one rank would.
        let mut settings = Settings { audits: refinement.passes > 1, ..*self.settings };
        if let Accuracy::Tolerance(tolerance) = &mut settings.accuracy {
            *tolerance *= OWN_SHARE * refinement.strictness.sqrt();
        }
        self.with_imports(opening, out, |own, bodies, query, out| match (mesh, solver) {
            (Some(mesh), AnySolver::Periodic(solver)) => mesh
                .solve(solver, [own, bodies], query, out)
                .map(|()| Report { method: Method::Tree, error: None, passes: 1 }),
            (_, solver) => solver.run(&settings, bodies, query, out),
        })
    }

    /// Lets `solve` fill the field, from this rank's own bodies and from those with their imports.
    fn with_imports(
        &mut self,
        opening: Opening,
        (wants, field): (Wants, &mut Field<T>),
        solve: impl FnOnce(&Bodies<T>, &Bodies<T>, &Query<T>, &mut Field<T>) -> Result<Report>,
    ) -> Result<Solved<T>> {
        let (owned, Self { peers, settings, share, targets, are_points }) = (self.share.len(), self);
        share.import(peers.import(&settings.domain, (owned, &|at| share.body(at)), targets, opening)?)?;
        let report = share.at_targets((targets, *are_points), wants, |bodies, query| {
            solve(&share.bodies(owned), bodies, query, field)
        })?;
        share.truncate(owned);
        Ok(Solved { accelerations: field.accelerations.to_vec()?, potentials: field.potentials.to_vec()?, report })
    }
}

/// The report for all ranks that have targets.
fn joined(ranks: &Ranks, own: Report, has_targets: bool) -> Result<Report> {
    let numbers = [f64::from(own.method == Method::Tree), own.error.unwrap_or(-1.0), own.passes as f64];
    let most = |a: [f64; 3], b: [f64; 3]| [0, 1, 2].map(|k| a[k].max(b[k]));
    let [is_tree, error, passes] = ranks.reduce(if has_targets { numbers } else { [0.0, -1.0, 1.0] }, most)?;
    let method = if is_tree > 0.0 { Method::Tree } else { Method::Direct };
    Ok(Report { method, error: (error >= 0.0).then_some(error), passes: passes as usize })
}
