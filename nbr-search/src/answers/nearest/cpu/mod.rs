//! The k nearest.
//!
//! Each target guesses a radius that holds a few more than k, and a group finds and measures those pairs as any search
//! does. A row with k or more is ranked and written; the others try again with a larger radius. A target that no guess
//! suits, because it is far from everything or beside a crowd, walks alone with a radius that shrinks.

mod best;
mod best_first;
mod guess;
mod rank;
mod tuning;
mod writer;

use std::sync::Mutex;

use fearless_simd::Level;
use nearkin_kernels::data::Fault;
use nearkin_kernels::host::lock;
use nearkin_kernels::{Real, Result, precompiled};

use self::best::Best;
use self::best_first::{BestFirst, is_everything};
use self::guess::Guesser;
use self::rank::Ranker;
use self::tuning::{MOST_IMAGES, MOST_RADIUS_RATIO, MOST_SINGLE_TARGETS, ROUNDS, ROWS_AHEAD};
use self::writer::NearestWriter;
use super::output::NearestOutput;
use crate::answers::visit::{Consumer, PairFinder};
use crate::candidates::group::progress::ThreadProgress;
use crate::candidates::group::targets::{Group, SUBGROUP_SIZE};
use crate::candidates::group::threads::{Sampling, Worker, most_workers, share_groups};
use crate::pair::measure::{Measure, Pairs};
use crate::plan::Outcome;
use crate::plan::cpu::{HostPlan, Target};

/// `k` is at least 1, and the plan has a tree.
pub(crate) fn find<T: Real, const D: usize>(
    plan: &HostPlan<T>,
    k: usize,
    output: NearestOutput<T, D>,
) -> Result<Outcome> {
    find_into(plan, &NearestWriter::new(output, k, plan.shift_dims)?)
}

precompiled! {
    fn find_into<T>(plan: &HostPlan<T>, writer: &NearestWriter<T>) -> Result<Outcome> {
        let spare = Mutex::new(Best::for_threads(writer.k, most_workers(plan, Sampling::ALL))?);
        share_groups(plan, Sampling::ALL, &|level| Box::new(NearestWorker::new(level, writer, &spare)))
    }
}

/// A target with the radius to try next, and the one that bounds its row.
#[derive(Clone, Copy, Debug)]
struct Attempt<T> {
    target: Target<T>,
    limit: f64,
}

/// What a thread keeps between groups.
struct NearestWorker<'a, T> {
    pair_finder: PairFinder<T>,
    best_first: BestFirst,
    /// Where the best-first walk's room came from, and goes back to.
    spare: &'a Mutex<Vec<Best>>,
    /// The targets of this round.
    targets: Vec<Target<T>>,
    limits: Vec<f64>,
    round: Round<'a, T>,
}

/// Writes the rows that a round completes, and keeps the targets that it does not.
struct Round<'a, T> {
    writer: &'a NearestWriter<'a, T>,
    guesser: Guesser,
    ranker: Ranker,
    /// The limits of the group's members.
    limits: Vec<f64>,
    next_round: Vec<Attempt<T>>,
    outcome: Outcome,
}

impl<'a, T: Real> NearestWorker<'a, T> {
    fn new(level: Level, writer: &'a NearestWriter<T>, spare: &'a Mutex<Vec<Best>>) -> Self {
        let round = Round {
            writer,
            guesser: Guesser::new(writer.k),
            ranker: Ranker::new(level),
            limits: Vec::new(),
            next_round: Vec::new(),
            outcome: Outcome::default(),
        };
        let pair_finder = PairFinder::new(level, Measure::Distance);
        let best = lock(spare).pop().expect("each worker has one");
        Self { pair_finder, best_first: BestFirst::new(best), spare, targets: Vec::new(), limits: Vec::new(), round }
    }

    /// Searches for some of this round's targets together or, if they have too many candidates, in smaller groups.
    fn search_together(
        &mut self,
        plan: &HostPlan<T>,
        progress: &ThreadProgress,
        first: usize,
        end: usize,
    ) -> Result<(), Fault> {
        let targets = &self.targets[first..end];
        self.round.limits.clear();
        self.round.limits.extend(&self.limits[first..end]);
        let radii = || targets.iter().map(|target| target.radius);
        let largest = radii().fold(0.0, f64::max);
        // A radius that is the target's limit is exact, and may be as small as it likes.
        let is_dwarfed = |(radius, &limit): (f64, &f64)| radius < limit && radius * MOST_RADIUS_RATIO < largest;
        if largest <= plan.longest
            && !radii().zip(&self.round.limits).any(is_dwarfed)
            && let Ok(group) = &Group::new(plan, progress, targets)
            && plan.lattice_of(targets[0].system).count_images(group.images).is_some_and(|count| count <= MOST_IMAGES)
            && let Some(work) = self.pair_finder.find(group, &mut self.round)
        {
            self.round.outcome.add_work(work.candidates, work.nodes);
            return Ok(());
        }
        if !progress.goes_on() {
            return Ok(());
        }
        if targets.len() > SUBGROUP_SIZE {
            return (first..end)
                .step_by(SUBGROUP_SIZE)
                .try_for_each(|at| self.search_together(plan, progress, at, end.min(at + SUBGROUP_SIZE)));
        }
        (first..end).try_for_each(|at| {
            self.search_alone(plan, progress, &Target { radius: self.limits[at], ..self.targets[at] })
        })
    }

    /// The target's radius is its limit.
    fn search_alone(&mut self, plan: &HostPlan<T>, progress: &ThreadProgress, target: &Target<T>) -> Result<(), Fault> {
        if !progress.report_target() {
            return Ok(());
        }
        // A fault costs millions of images, so every thread stops at the first.
        let (row, [candidates, nodes]) =
            self.best_first.find(plan, progress, target).inspect_err(|_| self.round.writer.give_up())?;
        // SAFETY: only this thread was given the target.
        unsafe { self.round.writer.write(target.row, row.len(), |n| (row[n].id, row[n].distance), |n| row[n].shift) };
        self.round.count_row(row.len());
        self.round.outcome.add_work([candidates; 2], [nodes; 2]);
        Ok(())
    }
}

impl<T: Real> Worker<T> for NearestWorker<'_, T> {
    fn search(
        &mut self,
        plan: &HostPlan<T>,
        progress: &ThreadProgress,
        targets: &[Target<T>],
    ) -> Result<Outcome, Fault> {
        self.round.guesser.begin_group();
        self.round.next_round.clear();
        for target in targets {
            match self.round.guesser.first_radius(plan, target) {
                Some(radius) => self.round.try_next(target, radius, target.radius),
                None => self.search_alone(plan, progress, target)?,
            }
        }
        for _ in 0..ROUNDS {
            if self.round.next_round.len() <= MOST_SINGLE_TARGETS {
                break;
            }
            self.targets.clear();
            self.limits.clear();
            for Attempt { target, limit } in self.round.next_round.drain(..) {
                self.targets.push(target);
                self.limits.push(limit);
            }
            self.search_together(plan, progress, 0, self.targets.len())?;
        }
        while let Some(Attempt { target, limit }) = self.round.next_round.pop() {
            self.search_alone(plan, progress, &Target { radius: limit, ..target })?;
        }
        Ok(std::mem::take(&mut self.round.outcome))
    }

    fn has_given_up(&self) -> bool {
        self.round.writer.has_given_up()
    }

    fn finish(&mut self) {
        lock(self.spare).push(std::mem::take(&mut self.best_first.best));
    }
}

impl<T: Real> Round<'_, T> {
    fn try_next(&mut self, target: &Target<T>, radius: f64, limit: f64) {
        self.next_round.push(Attempt { target: Target { radius: radius.min(limit), ..*target }, limit });
    }

    fn count_row(&mut self, count: usize) {
        self.outcome.pairs += count as u64;
        self.outcome.longest_row = self.outcome.longest_row.max(count as u64);
    }
}

impl<T: Real> Consumer<T> for Round<'_, T> {
    fn takes_pieces(&self) -> bool {
        false
    }

    fn take(&mut self, group: &Group<T>, member: usize, pairs: &Pairs<T>) -> Result<()> {
        let (plan, target, limit, k) = (group.plan, &group.targets[member], self.limits[member], self.writer.k);
        if let Some(later) = group.targets.get(member + ROWS_AHEAD) {
            self.writer.prefetch(later.row);
        }
        if pairs.len < k && target.radius < limit && !is_everything(plan, target, pairs.len) {
            self.try_next(target, self.guesser.next_radius(target.radius, pairs.len), limit);
            return Ok(());
        }
        let (count, shift) = (k.min(pairs.len), |pair: usize| pairs.shift(plan, target, pair));
        let order = self.ranker.first(count, pairs, target.radius, &shift);
        let entry = |n: usize| (pairs.ids[order[n] as usize], pairs.distances[order[n] as usize]);
        // SAFETY: only this thread was given the target.
        unsafe { self.writer.write(target.row, count, entry, |n| shift(order[n] as usize)) };
        self.count_row(count);
        Ok(())
    }
}
