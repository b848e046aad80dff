//! The k nearest.
//!
//! Each target guesses a radius that holds a few more than k, and a group finds and measures those pairs as any search
//! does. A row with k or more is ranked and written; the others try again with a larger radius. A target that no guess
//! suits, because it is far from everything or beside a crowd, walks alone with a radius that shrinks.

mod answers;
mod best;
mod guess;
mod lone;
mod rank;
mod tuning;

use std::sync::{Mutex, PoisonError};

use fearless_simd::Level;
use nearkin_kernels::data::Fault;
use nearkin_kernels::{Real, Result};

use self::answers::Answers;
use self::best::Best;
use self::guess::Guesser;
use self::lone::Loner;
use self::rank::Ranker;
use self::tuning::{MOST_IMAGES, MOST_LONERS, MOST_RADIUS_RATIO, ROUNDS, ROWS_AHEAD};
use super::group::{Group, TEAM_SIZE};
use super::job::{Job, Target};
use super::measure::{Measure, Pairs};
use super::pairs::{Consumer, PairFinder};
use super::precompiled::precompiled;
use super::progress::Pace;
use super::share::{Share, Worker, most_workers, share_groups};
use crate::nearest::Answer;
use crate::pair::NO_LABEL;
use crate::plan::Outcome;

/// `k` is at least 1, and the job has a tree.
pub(crate) fn find<T: Real, const D: usize>(job: &Job<T>, k: usize, answer: Answer<T, D>) -> Result<Outcome> {
    find_into(job, &Answers::new(answer, k, job.shift_dims)?)
}

precompiled! {
    fn find_into<T>(job: &Job<T>, answers: &Answers<T>) -> Result<Outcome> {
        let spare = Mutex::new(Best::for_threads(answers.k, most_workers(job, Share::ALL))?);
        share_groups(job, Share::ALL, &|level| Box::new(Finder::new(level, answers, &spare)))
    }
}

/// A target with the radius to try next, and the one that bounds its row.
#[derive(Clone, Copy, Debug)]
struct Attempt<T> {
    target: Target<T>,
    limit: f64,
}

/// What a thread keeps between groups.
struct Finder<'a, T> {
    pair_finder: PairFinder<T>,
    loner: Loner,
    /// Where the loner's room came from, and goes back to.
    spare: &'a Mutex<Vec<Best>>,
    /// The targets of this round.
    targets: Vec<Target<T>>,
    limits: Vec<f64>,
    rows: Rows<'a, T>,
}

/// Writes the rows that a round completes, and notes the targets that it does not.
struct Rows<'a, T> {
    answers: &'a Answers<'a, T>,
    guesser: Guesser,
    ranker: Ranker,
    /// The limits of the group's members.
    limits: Vec<f64>,
    next_round: Vec<Attempt<T>>,
    outcome: Outcome,
}

impl<'a, T: Real> Finder<'a, T> {
    fn new(level: Level, answers: &'a Answers<T>, spare: &'a Mutex<Vec<Best>>) -> Self {
        let rows = Rows {
            answers,
            guesser: Guesser::new(answers.k),
            ranker: Ranker::new(level),
            limits: Vec::new(),
            next_round: Vec::new(),
            outcome: Outcome::default(),
        };
        let pair_finder = PairFinder::new(level, Measure::Distance);
        let best = spare.lock().unwrap_or_else(PoisonError::into_inner).pop().expect("each worker has one");
        Self { pair_finder, loner: Loner::new(best), spare, targets: Vec::new(), limits: Vec::new(), rows }
    }

    /// Searches for some of this round's targets together or, if they have too many candidates, in smaller groups.
    fn search_together(&mut self, job: &Job<T>, pace: &Pace, first: usize, end: usize) -> Result<(), Fault> {
        let targets = &self.targets[first..end];
        self.rows.limits.clear();
        self.rows.limits.extend(&self.limits[first..end]);
        let radii = || targets.iter().map(|target| target.radius);
        let largest = radii().fold(0.0, f64::max);
        // A radius that is the target's limit is exact, and may be as small as it likes.
        let is_dwarfed = |(radius, &limit): (f64, &f64)| radius < limit && radius * MOST_RADIUS_RATIO < largest;
        if largest <= job.longest
            && !radii().zip(&self.rows.limits).any(is_dwarfed)
            && let Ok(group) = &Group::new(job, pace, targets)
            && job.lattice_of(targets[0].system).count_images(group.images).is_some_and(|count| count <= MOST_IMAGES)
            && let Some(work) = self.pair_finder.find(group, &mut self.rows)
        {
            self.rows.note_work(work.candidates, work.nodes);
            return Ok(());
        }
        if !pace.goes_on() {
            return Ok(());
        }
        if targets.len() > TEAM_SIZE {
            return (first..end)
                .step_by(TEAM_SIZE)
                .try_for_each(|at| self.search_together(job, pace, at, end.min(at + TEAM_SIZE)));
        }
        (first..end)
            .try_for_each(|at| self.search_alone(job, pace, &Target { radius: self.limits[at], ..self.targets[at] }))
    }

    /// The target's radius is its limit.
    fn search_alone(&mut self, job: &Job<T>, pace: &Pace, target: &Target<T>) -> Result<(), Fault> {
        if !pace.report_target() {
            return Ok(());
        }
        // A fault costs millions of images, so every thread stops at the first.
        let (row, [candidates, nodes]) =
            self.loner.find(job, pace, target).inspect_err(|_| self.rows.answers.give_up())?;
        // SAFETY: only this thread was given the target.
        unsafe {
            self.rows.answers.write(target.row, row.len(), |n| (row[n].label, row[n].distance), |n| row[n].shift)
        };
        self.rows.note_row(row.len());
        self.rows.note_work([candidates; 2], [nodes; 2]);
        Ok(())
    }
}

impl<T: Real> Worker<T> for Finder<'_, T> {
    fn search(&mut self, job: &Job<T>, pace: &Pace, targets: &[Target<T>]) -> Result<Outcome, Fault> {
        self.rows.guesser.begin_group();
        self.rows.next_round.clear();
        for target in targets {
            match self.rows.guesser.first_radius(job, target) {
                Some(radius) => self.rows.try_next(target, radius, target.radius),
                None => self.search_alone(job, pace, target)?,
            }
        }
        for _ in 0..ROUNDS {
            if self.rows.next_round.len() <= MOST_LONERS {
                break;
            }
            self.targets.clear();
            self.limits.clear();
            for Attempt { target, limit } in self.rows.next_round.drain(..) {
                self.targets.push(target);
                self.limits.push(limit);
            }
            self.search_together(job, pace, 0, self.targets.len())?;
        }
        while let Some(Attempt { target, limit }) = self.rows.next_round.pop() {
            self.search_alone(job, pace, &Target { radius: limit, ..target })?;
        }
        Ok(std::mem::take(&mut self.rows.outcome))
    }

    fn has_given_up(&self) -> bool {
        self.rows.answers.has_given_up()
    }

    fn finish(&mut self) {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner).push(std::mem::take(&mut self.loner.best));
    }
}

impl<T: Real> Rows<'_, T> {
    fn try_next(&mut self, target: &Target<T>, radius: f64, limit: f64) {
        self.next_round.push(Attempt { target: Target { radius: radius.min(limit), ..*target }, limit });
    }

    fn note_row(&mut self, count: usize) {
        self.outcome.pairs += count as u64;
        self.outcome.longest_row = self.outcome.longest_row.max(count as u64);
    }

    fn note_work(&mut self, candidates: [u64; 2], nodes: [u64; 2]) {
        for (all, [sum, most]) in [(&mut self.outcome.candidates, candidates), (&mut self.outcome.nodes, nodes)] {
            *all = [all[0] + sum, all[1].max(most)];
        }
    }
}

/// Whether `count` pairs are all that a target has at any radius.
fn is_everything<T: Real>(job: &Job<T>, target: &Target<T>, count: usize) -> bool {
    let left_out = usize::from(target.label != NO_LABEL && !job.form.with_self);
    !job.lattice_of(target.system).is_periodic() && count + left_out == job.places_of(target.system).len()
}

impl<T: Real> Consumer<T> for Rows<'_, T> {
    fn takes_pieces(&self) -> bool {
        false
    }

    fn take(&mut self, group: &Group<T>, member: usize, pairs: &Pairs<T>) -> Result<()> {
        let (job, target, limit, k) = (group.job, &group.targets[member], self.limits[member], self.answers.k);
        if let Some(later) = group.targets.get(member + ROWS_AHEAD) {
            self.answers.prefetch(later.row);
        }
        if pairs.len < k && target.radius < limit && !is_everything(job, target, pairs.len) {
            self.try_next(target, self.guesser.next_radius(target.radius, pairs.len), limit);
            return Ok(());
        }
        let (count, shift) = (k.min(pairs.len), |pair: usize| pairs.shift(job, target, pair));
        let order = self.ranker.first(count, pairs, target.radius, &shift);
        let entry = |n: usize| (pairs.labels[order[n] as usize], pairs.distances[order[n] as usize]);
        // SAFETY: only this thread was given the target.
        unsafe { self.answers.write(target.row, count, entry, |n| shift(order[n] as usize)) };
        self.note_row(count);
        Ok(())
    }
}
