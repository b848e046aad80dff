//! A pass of the tree on a GPU.

mod lists;
mod nodes;
pub(crate) mod tuning;

use nearkin_kernels::progress::Watch;
use nearkin_kernels::source::{ConstPtr, Kernel};
use nearkin_kernels::{Arg, Buffer, Grid, Header, Program, Real, Result, WARP_SIZE, Zeroable};
use nearkin_mesh::Screen;
use nearkin_warp_prims::headers::GRID_HEADER;

use self::lists::{InteractionLists, LISTS_HEADER, Overlap};
use self::nodes::{NODES_HEADER, NodeArgs, NodeArrays, Quad};
use self::tuning::{BATCHES_PER_WAIT, ESTIMATE_TEAM, GROUP_TEAM, INNER_TEAM, OpeningRule, THREADS};
use super::pass::TreePass;
use crate::audit::AuditSample;
use crate::field::Field;
use crate::law::Law;
use crate::output::FieldSum;
use crate::output::gpu::OutputArgs;
use crate::settings::Accuracy;

shared! {
    header DECLARED = "nearkin-nbody/tree/gpu/mod.rs", [];

    /// What the estimate needs of a [`Screening`](crate::particles::screening::Screening). It is all zeros without one.
    struct LongRangeArgs<T> {
        sums: ConstPtr<[T; 4]>,
        sorted: ConstPtr<u32>,
        /// Of the targets in the tree's order, and how many rows are no ghosts.
        rows: ConstPtr<u32>,
        count: u64,
        scale: f64,
        decay: f64,
        floor: f64,
    }
}

const RULE_HEADER: Header = header!("tree/rule.cuh", NODES_HEADER);
static ESTIMATE: Program = program!("tree/estimate.cu", DECLARED, NODES_HEADER);
static WALK: Program = program!("tree/walk.cu", RULE_HEADER, LISTS_HEADER, GRID_HEADER);
static FAR: Program = program!("tree/far.cu", RULE_HEADER, LISTS_HEADER);
static NEAR: Program = program!("tree/near.cu", RULE_HEADER, LISTS_HEADER);
static AUDIT: Program = program!("tree/audit.cu", RULE_HEADER, LISTS_HEADER);

scratch! {
    pub(super) struct Multipoles<T> {
        sources: NodeArrays,
        targets: NodeArrays,
        /// The arguments of those two, from the call's first pass.
        trees: [NodeArgs<T>; 2] = Zeroable::zeroed(),
        lists: InteractionLists,
        /// The local series of each inner target node.
        locals: Buffer<Quad<T>>,
        /// The field at each target, in their order and in scaled units.
        totals: Buffer<FieldSum<T>>,
    }
}

/// The kernels of an attempt, in the order of their launches. `degree` is that of the screen, or zero.
fn attempt_kernels<T: Real>(
    order: usize,
    law: Law,
    has_piles: bool,
    degree: usize,
    is_shared: bool,
) -> [Kernel<'static>; 6] {
    let (real, law, is_cut) = (T::CUDA_NAME, law.cuda_name(), degree > 0);
    let series = format!("{real}, {order}, {law}");
    [
        (&WALK, format!("walk_inner<{series}, {has_piles}, {is_cut}>")),
        (&FAR, format!("far_inner<{series}, {degree}, {INNER_TEAM}>")),
        (&WALK, format!("walk_groups<{series}, {has_piles}, {is_cut}>")),
        (&FAR, format!("far_groups<{series}, {degree}, {GROUP_TEAM}>")),
        (&NEAR, format!("near_groups<{real}, {law}, {degree}, {is_shared}>")),
        (&AUDIT, format!("audit<{series}, {has_piles}>")),
    ]
}

fn estimate_kernel<T: Real>(name: &str) -> Kernel<'static> {
    (&ESTIMATE, format!("{name}<{}>", T::CUDA_NAME))
}

impl<T: Real> Multipoles<T> {
    /// The kernels to compile while the particles are sorted, unless there has been a pass.
    pub fn first_kernels(&self, accuracy: Accuracy, law: Law, degree: usize, targets: usize) -> Vec<Kernel<'static>> {
        if self.totals.capacity() > 0 {
            return Vec::new();
        }
        let (order, is_shared) = (tuning::order::<T>(accuracy), tuning::shares_near_lists(targets));
        let kernels =
            attempt_kernels::<T>(order, law, false, degree, is_shared).into_iter().chain(nodes::kernels::<T>(order));
        kernels.chain([estimate_kernel::<T>("estimate")]).collect()
    }

    /// It waits at the end, and a first pass also for the size of each tree.
    pub fn pass(&mut self, pass: &TreePass<T>, out: &mut Field<T>) -> Result<Vec<AuditSample>> {
        let (problem, accuracy) = (pass.problem, pass.problem.settings.accuracy);
        let order = tuning::order::<T>(accuracy);
        // It stays open over the last wait, which fails if a kernel was stopped.
        let task = problem.device().task(1);
        if pass.is_first {
            let has_piles = problem.sources.has_piles();
            self.trees = [self.sources.build(problem.sources, order, has_piles)?; 2];
            if !problem.targets_are_sources() {
                self.trees[1] = self.targets.build(problem.targets, order, has_piles)?;
            }
        }
        let targets = self.trees[1];
        self.locals.resize_for_overwrite(targets.inner_count as usize * tuning::quads(order))?;
        self.totals.resize_for_overwrite(problem.targets.len())?;
        self.estimate(pass)?;

        // Each attempt that fails asks for more room than it had, so this ends at the latest when memory does.
        loop {
            let batches = self.lists.plan(&targets, pass)?;
            self.attempt(pass, order, batches, task.watch()?, out)?;
            if let Some(status) = self.lists.review(pass.is_first)? {
                status.fault.check(problem.input.describe_result())?;
                return Ok(status.samples[..pass.samples].to_vec());
            }
        }
    }

    /// # Safety
    /// As [`Device::launch`](nearkin_kernels::Device::launch).
    unsafe fn launch(&self, (program, entry): &Kernel, threads: usize, args: &[&dyn Arg]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.totals.device().launch(program, entry, Grid::covering(threads, THREADS), args) }
    }

    /// Finds the weakest acceleration to expect in each node of targets.
    fn estimate(&self, pass: &TreePass<T>) -> Result<()> {
        let ([sources, targets], law) = (&self.trees, pass.problem.input.law);
        let [softening2, share2] = [pass.problem.units.softening2, law.plummer_share2()].map(T::from_f64);
        let screening = pass.problem.screening.zip(pass.problem.targets.rows());
        let mesh = &screening.map_or(Zeroable::zeroed(), |(screening, rows)| LongRangeArgs {
            sums: screening.long_range.const_ptr(),
            sorted: screening.sorted.const_ptr(),
            rows: rows.const_ptr(),
            count: screening.sorted.len() as u64,
            scale: screening.long_scale,
            decay: screening.decay,
            floor: screening.floor,
        });
        let (name, team, args): (_, _, &[&dyn Arg]) = match pass.problem.settings.accuracy {
            Accuracy::Angle(_) => return Ok(()),
            _ if pass.is_first => {
                ("estimate", ESTIMATE_TEAM, &[sources, targets, &softening2, &share2, &u32::from(law.is_mean()), mesh])
            }
            _ => ("refine", 1, &[targets, &self.totals, &pass.floor]),
        };
        // SAFETY: both trees are built, and after a first pass `totals` holds its result.
        unsafe { self.launch(&estimate_kernel::<T>(name), targets.group_count as usize * team, args) }
    }

    /// Queues the walk, the far field, the near field and the audit.
    fn attempt(&self, pass: &TreePass<T>, order: usize, batches: usize, watch: Watch, out: &Field<T>) -> Result<()> {
        let (problem, [sources, targets], lists) = (pass.problem, &self.trees, &self.lists.args(0));
        let screen: &Screen<T> =
            &problem.screening.map_or(Zeroable::zeroed(), |screening| screening.screen.scaled(1.0));
        let is_shared = tuning::shares_near_lists(problem.targets.len());
        let [walk_inner, far_inner, walk_groups, far_groups, near_groups, audit] = &attempt_kernels::<T>(
            order,
            problem.input.law,
            problem.sources.has_piles(),
            screen.degree as usize,
            is_shared,
        );
        let (rule, softening2) = (&OpeningRule::new(pass), &T::from_f64(problem.units.softening2));
        // The status starts with its fault.
        let out = &OutputArgs::new(problem, out, lists.status.cast());
        let overlap = &(match () {
            () if problem.targets_are_sources() => Overlap::SameNode,
            () if problem.input.points.is_some() => Overlap::NoSource,
            () => Overlap::AnyThatTouches,
        } as u32);
        let (locals, totals, inner) = (&self.locals, &self.totals, targets.inner_count as usize);
        let near_threads = if is_shared { THREADS as usize } else { WARP_SIZE };
        let (tolerance, samples) =
            (T::from_f64(tuning::audit_tolerance(problem.settings.accuracy)), pass.samples as u32);

        // SAFETY: both trees are built; the lists, the status and the outputs are sized for them; each kernel follows
        // those that it requires; and a row that does not fit the pool, or is stopped, is left empty.
        unsafe {
            let args: &[&dyn Arg] = &[sources, targets, rule, softening2, lists, &watch];
            self.launch(walk_inner, inner * WARP_SIZE, args)?;
            let args: &[&dyn Arg] = &[sources, targets, softening2, lists, locals, screen];
            self.launch(far_inner, inner * INNER_TEAM, args)?;
            for batch in 0..batches {
                if (batch + 1).is_multiple_of(BATCHES_PER_WAIT) {
                    problem.device().synchronize()?;
                }
                let lists = &self.lists.args(batch);
                let groups = lists.group_count as usize;
                let args: &[&dyn Arg] = &[sources, targets, rule, softening2, overlap, lists, &watch];
                self.launch(walk_groups, groups * WARP_SIZE, args)?;
                let args: &[&dyn Arg] = &[sources, targets, softening2, lists, locals, totals, screen];
                self.launch(far_groups, groups * GROUP_TEAM, args)?;
                let args: &[&dyn Arg] = &[sources, targets, softening2, lists, totals, out, &watch, screen];
                self.launch(near_groups, groups * near_threads, args)?;
            }
            let args: &[&dyn Arg] =
                &[sources, &targets.particles, totals, softening2, &tolerance, &samples, &lists.status, &watch];
            self.launch(audit, pass.samples * WARP_SIZE, args)
        }
    }
}
