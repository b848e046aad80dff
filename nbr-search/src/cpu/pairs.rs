//! Hands each target's pairs to those who keep no list of them.

use fearless_simd::{Level, Simd, dispatch};
use nearkin_kernels::data::Fault;
use nearkin_kernels::{Real, Result};

use super::candidates::{Candidates, PLACES};
use super::cull::cull_candidates;
use super::group::{Group, TEAM_SIZE};
use super::job::{Job, Target};
use super::measure::{Measure, Pairs};
use super::pile::Pile;
use super::precompiled::precompiled;
use super::progress::Pace;
use super::share::{Share, Worker, share_groups};
use super::sweep::{Scratch, Sink, sweep};
use super::tiles::Tester;
use crate::plan::Outcome;

/// What one thread does with the pairs that it finds.
pub(super) trait Consumer<T> {
    /// Whether a target's pairs may come in several pieces. If not, a group that would need that gets no pairs.
    fn takes_pieces(&self) -> bool {
        true
    }

    /// Takes pairs of the target that is number `member` of a group. There may be none.
    fn take(&mut self, group: &Group<T>, member: usize, pairs: &Pairs<T>) -> Result<()>;

    /// Takes all the pairs of a group with a pile, or returns false and is given them one by one.
    fn take_pile(&mut self, _group: &Group<T>, _pile: &Pile<T>) -> bool {
        false
    }

    /// Follows the last pairs of a group.
    fn end_group(&mut self, _targets: &[Target<T>]) {}

    /// Follows the last group.
    fn finish(&mut self) {}
}

/// Makes the consumer of one thread.
pub(super) type NewConsumer<'a, T> = dyn Fn(Level) -> Box<dyn Consumer<T> + 'a> + Sync + 'a;

precompiled! {
    /// Gives all the pairs of a job to consumers, with one measure.
    pub(super) fn consume_pairs<T>(job: &Job<T>, measure: Measure, new_consumer: &NewConsumer<T>) -> Result<Outcome> {
        share_groups(job, Share::ALL, &|level| {
            Box::new(Feeder { finder: PairFinder::new(level, measure), consumer: new_consumer(level) })
        })
    }
}

struct Feeder<'a, T> {
    finder: PairFinder<T>,
    consumer: Box<dyn Consumer<T> + 'a>,
}

impl<T: Real> Worker<T> for Feeder<'_, T> {
    fn search(&mut self, job: &Job<T>, pace: &Pace, targets: &[Target<T>]) -> Result<Outcome, Fault> {
        let outcome = self.finder.find(&Group::new(job, pace, targets)?, &mut *self.consumer);
        self.consumer.end_group(targets);
        Ok(outcome.unwrap_or_default())
    }

    fn finish(&mut self) {
        self.consumer.finish();
    }
}

/// What a thread keeps between groups.
pub(super) struct PairFinder<T> {
    level: Level,
    measure: Measure,
    scratch: Scratch,
    tester: Tester,
    pairs: Pairs<T>,
}

impl<T: Real> PairFinder<T> {
    pub fn new(level: Level, measure: Measure) -> Self {
        Self { level, measure, scratch: Scratch::default(), tester: Tester::default(), pairs: Pairs::default() }
    }

    /// Gives `consumer` the pairs of a group. Returns the candidates and nodes tested, unless the consumer refused.
    pub fn find(&mut self, group: &Group<T>, consumer: &mut dyn Consumer<T>) -> Option<Outcome> {
        let Self { level, measure, ref mut scratch, ref mut tester, ref mut pairs } = *self;
        let mut pass = Pass { level, measure, tester, pairs, consumer, candidates: [0; 2] };
        let nodes = sweep(level, group, scratch, &mut pass)?;
        let nodes = [nodes * group.targets.len() as u64, nodes];
        Some(Outcome { candidates: pass.candidates, nodes, ..Outcome::default() })
    }
}

/// One sweep of one group.
struct Pass<'a, T> {
    level: Level,
    measure: Measure,
    tester: &'a mut Tester,
    pairs: &'a mut Pairs<T>,
    consumer: &'a mut dyn Consumer<T>,
    candidates: [u64; 2],
}

impl<T: Real> Pass<'_, T> {
    /// Tests each target against those of the `candidates` that are near its team.
    #[inline(always)]
    fn test<S: Simd, const SOURCE_RADII: bool>(
        &mut self,
        simd: S,
        group: &Group<T>,
        candidates: &Candidates,
    ) -> Result<()> {
        let (job, tester, pairs) = (group.job, &mut *self.tester, &mut *self.pairs);
        tester.candidates.reserve(candidates.len)?;
        for (team, probes) in group.probes[..group.targets.len()].chunks(TEAM_SIZE).enumerate() {
            let near = &mut tester.candidates;
            let count = cull_candidates::<S, T, SOURCE_RADII, true>(simd, &group.frame, probes, candidates, near);
            self.candidates =
                [self.candidates[0] + (count * probes.len()) as u64, self.candidates[1].max(count as u64)];
            pairs.reserve(near.len)?;
            for (probe, member) in probes.iter().zip(team * TEAM_SIZE..) {
                let target = &group.targets[member];
                pairs.len = 0;
                pairs.images.clear();
                for segment in 0..tester.candidates.segments.len() {
                    let out = (PLACES, &mut pairs.places[pairs.len..]);
                    let found = tester.test::<S, T, SOURCE_RADII, true>(simd, job, (target, probe), segment, out);
                    if found > 0 {
                        pairs.len += found;
                        pairs.images.push((pairs.len, tester.candidates.segments[segment].image.shift));
                    }
                }
                pairs.measure(self.level, job, target, self.measure);
                self.consumer.take(group, member, pairs)?;
            }
        }
        Ok(())
    }
}

impl<T: Real> Sink<T> for Pass<'_, T> {
    fn needs_places(&self) -> bool {
        true
    }

    fn take(&mut self, group: &Group<T>, candidates: &Candidates, is_last: bool) -> bool {
        if !is_last && !self.consumer.takes_pieces() {
            return false;
        }
        let tested = match group.job.has_source_radii() {
            true => dispatch!(self.level, simd => self.test::<_, true>(simd, group, candidates)),
            false => dispatch!(self.level, simd => self.test::<_, false>(simd, group, candidates)),
        };
        group.pace.keep(tested).is_some()
    }

    fn take_pile(&mut self, group: &Group<T>, pile: &Pile<T>) -> Option<bool> {
        self.consumer.take_pile(group, pile).then_some(true)
    }
}
