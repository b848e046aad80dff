//! The k nearest.
//!
//! Each target guesses a radius that holds a few more than k, and a group finds and measures those pairs as any search
//! does. A row with k or more is ranked and written; the others try again with a larger radius. A target that no guess
//! suits, because it is far from everything or beside a crowd, walks alone with a radius that shrinks.

mod best;
mod best_first;
mod guess;
mod rank;
mod writer;

use std::sync::Mutex;

use nearkin_kernels::host::lock;
use nearkin_kernels::{Real, Result, precompiled};

use self::best::Best;
use self::best_first::{BestFirst, is_everything};
use self::guess::Guesser;
use self::rank::Ranker;
use self::writer::NearestWriter;
use super::output::NearestOutput;
use crate::answers::visit::{Consumer, PairFinder};
use crate::candidates::group::progress::ThreadProgress;
use crate::candidates::group::targets::{Group, SUBGROUP_SIZE};
use crate::candidates::group::threads::{Sampling, Worker, most_workers, share_groups};
use crate::pair::measure::{Measure, Pairs};
use crate::plan::Outcome;
use crate::plan::cpu::{HostPlan, Target};

/// Targets try this many radii in a group, and then walk alone.
const ROUNDS: usize = 4;
/// This many targets or fewer are not worth a group.
const MOST_SINGLE_TARGETS: usize = 1;
/// A group is split if its radii differ by more than this factor, since float32 settles few pairs of the small ones.
const MOST_RADIUS_RATIO: f64 = 16.0;
/// A group whose guesses reach more images than this is split.
const MOST_IMAGES: u32 = 1 << 12;
/// A row is prefetched this many targets before it is written.
const ROWS_AHEAD: usize = 2;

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
        share_groups(plan, Sampling::ALL, &|| {
            let (guesser, ranker) = (Guesser::new(writer.k), Ranker::new(plan.level));
            let round = Round { writer, guesser, ranker, next_round: Vec::new(), outcome: Outcome::default() };
            let best_first = BestFirst { best: lock(&spare).pop().expect("each worker has one"), piles: [].into() };
            let pair_finder = PairFinder::new(Measure::Distance);
            Box::new(NearestWorker { pair_finder, best_first, spare: &spare, targets: Vec::new(), round })
        })
    }
}

/// What a thread keeps between groups.
struct NearestWorker<'a, T> {
    pair_finder: PairFinder<T>,
    best_first: BestFirst,
    /// Where the best-first walk's room came from, and goes back to.
    spare: &'a Mutex<Vec<Best>>,
    /// Room for the targets of the round after next.
    targets: Vec<Target<T>>,
    round: Round<'a, T>,
}

/// Writes the rows that a round completes, and keeps the targets that it does not.
struct Round<'a, T> {
    writer: &'a NearestWriter<'a, T>,
    guesser: Guesser,
    ranker: Ranker,
    /// Each with the radius that it will try.
    next_round: Vec<Target<T>>,
    outcome: Outcome,
}

/// The radius that bounds a target's row.
fn limit_of<T: Real>(plan: &HostPlan<T>, target: &Target<T>) -> f64 {
    plan.radius_of(target.index, target.id)
}

impl<T: Real> NearestWorker<'_, T> {
    /// Searches for some targets together or, if they have too many candidates, in smaller groups.
    fn search_together(&mut self, plan: &HostPlan<T>, progress: &ThreadProgress, targets: &[Target<T>]) {
        let largest = targets.iter().map(|target| target.radius).fold(0.0, f64::max);
        // A radius that is the target's limit is exact, and may be as small as it likes.
        let is_dwarfed = |own: &Target<T>| own.radius * MOST_RADIUS_RATIO < largest && own.radius < limit_of(plan, own);
        if largest <= plan.longest
            && !targets.iter().any(is_dwarfed)
            && let Ok(group) = &Group::new(plan, progress, targets)
            && plan.lattice_of(targets[0].system).count_images(group.images).is_some_and(|count| count <= MOST_IMAGES)
            && let Some(work) = self.pair_finder.find(group, &mut self.round)
        {
            self.round.outcome.add(work);
        } else if targets.len() > SUBGROUP_SIZE && progress.goes_on() {
            targets.chunks(SUBGROUP_SIZE).for_each(|some| self.search_together(plan, progress, some));
        } else {
            targets.iter().for_each(|target| self.search_alone(plan, progress, target));
        }
    }

    fn search_alone(&mut self, plan: &HostPlan<T>, progress: &ThreadProgress, target: &Target<T>) {
        // A fault may cost millions of images, so every thread stops at the first.
        if plan.fault().is_some() || !progress.report_target() {
            return;
        }
        let unguessed = Target { radius: limit_of(plan, target), ..*target };
        let (row, [candidates, nodes]) = self.best_first.find(plan, progress, &unguessed);
        // SAFETY: only this thread was given the target.
        unsafe { self.round.writer.write(target.row, row.len(), |n| (row[n].id, row[n].distance), |n| row[n].shift) };
        self.round.count_row(row.len());
        self.round.outcome.add(Outcome { candidates: [candidates; 2], nodes: [nodes; 2], ..Outcome::default() });
    }
}

impl<T: Real> Worker<T> for NearestWorker<'_, T> {
    fn search(&mut self, plan: &HostPlan<T>, progress: &ThreadProgress, targets: &[Target<T>]) -> Outcome {
        self.round.guesser.begin_group();
        for target in targets {
            match self.round.guesser.first_radius(plan, target) {
                Some(radius) => self.round.next_round.push(Target { radius: radius.min(target.radius), ..*target }),
                None => self.search_alone(plan, progress, target),
            }
        }
        for _ in 0..ROUNDS {
            if self.round.next_round.len() <= MOST_SINGLE_TARGETS {
                break;
            }
            let mut targets = std::mem::replace(&mut self.round.next_round, std::mem::take(&mut self.targets));
            self.search_together(plan, progress, &targets);
            targets.clear();
            self.targets = targets;
        }
        while let Some(target) = self.round.next_round.pop() {
            self.search_alone(plan, progress, &target);
        }
        std::mem::take(&mut self.round.outcome)
    }

    fn finish(&mut self) {
        lock(self.spare).push(std::mem::take(&mut self.best_first.best));
    }
}

impl<T: Real> Round<'_, T> {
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
        let (plan, target, k) = (group.plan, &group.targets[member], self.writer.k);
        if let Some(later) = group.targets.get(member + ROWS_AHEAD) {
            self.writer.prefetch(later.row);
        }
        if pairs.len < k && target.radius < limit_of(plan, target) && !is_everything(plan, target, pairs.len) {
            let radius = self.guesser.next_radius(target.radius, pairs.len).min(limit_of(plan, target));
            self.next_round.push(Target { radius, ..*target });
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
