//! Steps that choose themselves: the first ones, the length of a block, and its substeps.
//!
//! Steps are powers of two that start at their own multiples, except on the way to a time that is asked for. So where a
//! run pauses on such a multiple does not change it.

use nearkin_kernels::{Buffer, Cause, Real, Result, Zeroable};

use super::Leapfrog;
use super::levels::Levels;
use super::status::Outcome;
use super::substep::{Block, Substep, TICKS};

/// A block is at most this many of the median step. At its end all particles are active.
const MOST_MEDIANS: f64 = 16.0;
/// Without any acceleration to go by, a first trial is this share of the way.
const BLIND_TRIAL: f64 = 1.0 / 1024.0;
const MOST_TRIALS: usize = 16;
/// With a bound on the energy, it is checked after this many substeps, or this many at the end of the way.
const SUBSTEPS_BETWEEN_CHECKS: [u64; 2] = [32, 4];

/// The largest power of two that is at most a positive, normal value.
fn power_below(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & f64::INFINITY.to_bits())
}

impl<T: Real> Leapfrog<T> {
    /// Advances or goes back to `time`, with a step for each particle that follows from
    /// [the accuracy](super::LeapfrogBuilder::step_accuracy). Only the particles whose step ends get new accelerations.
    /// It waits as [`Leapfrog::step`] does and once more, for each of those ends.
    ///
    /// # Errors
    ///
    /// As [`Leapfrog::step`]. Also if a particle's step would vanish, as in a collision with no softening, or the
    /// energy leaves [its bound](super::LeapfrogBuilder::max_energy_error). Then, and after a stop, the run is at the last
    /// time that all particles reached, and can be read.
    pub fn advance_to(&mut self, time: f64) -> Result<()> {
        self.together(|run| run.take_blocks_to(time))
    }

    fn take_blocks_to(&mut self, time: f64) -> Result<()> {
        let (device, start) = (self.state.device().clone(), self.time());
        let (task, mut done) = (device.task(TICKS as usize), 0);
        self.check_time(time, "time").and_then(|()| self.state.ranks.expect_same("time", time))?;
        self.start_energy_check()?;
        while self.time() != time {
            let end = task.part(0, || self.plan_block(time))?;
            let share = (((end - start) / (time - start) * TICKS as f64) as usize).max(done);
            task.part(share - std::mem::replace(&mut done, share), || self.moving(|run| run.take_block(end)))?;
            let due = SUBSTEPS_BETWEEN_CHECKS[usize::from(end == time)];
            task.part(0, || self.check_energy(due))?;
        }
        self.check()
    }

    /// As [`Leapfrog::advance_to`], but only as far as the next time at which all particles are active, and with no
    /// check of the energy. Calling it until the run is at `time` gives the same orbits.
    pub fn step_toward(&mut self, time: f64) -> Result<()> {
        self.together(|run| run.take_block_toward(time))
    }

    fn take_block_toward(&mut self, time: f64) -> Result<()> {
        self.check_time(time, "time").and_then(|()| self.state.ranks.expect_same("time", time))?;
        if self.time() == time {
            return self.check();
        }
        let device = self.state.device().clone();
        let task = device.task(1);
        let end = task.part(0, || self.plan_block(time))?;
        task.part(1, || self.moving(|run| run.take_block(end)))
    }

    /// The end of the next block on the way to `time`.
    fn plan_block(&mut self, time: f64) -> Result<f64> {
        self.check()?;
        let (way, count) = (time - self.time(), self.state.total);
        if !way.is_finite() {
            return Err(
                Cause::OverLimit.error("time", format!("the way to the time {time:e} overflows; take a shorter one"))
            );
        }
        if count == 0 || !way.is_normal() {
            return Ok(time);
        }
        if !self.state.has_wanted()? {
            self.together(|run| run.find_first_steps(way)).inspect_err(|_| self.state.wanted.truncate(0))?;
        }
        let (longest, counts) = self.count_steps(way)?;
        let step = |level: usize| longest / (1_u64 << level) as f64;
        let limit = self.expansion.map_or(f64::INFINITY, |_| power_below(self.criterion.accuracy * self.time()));
        let median = step(counts.holding(count.div_ceil(2))).min(limit);
        let most = step(counts.holding(count)).min(MOST_MEDIANS * median).min(limit);

        // In the direction of the run.
        let (now, mut length) = (self.time() * way.signum(), most);
        while length > median && now % length != 0.0 {
            length *= 0.5;
        }
        let end = ((now / length).floor() + 1.0) * length;
        Ok(if end > now && end < time * way.signum() { end * way.signum() } else { time })
    }

    /// A power of two beyond the `way`, and the levels of the particles in a block of that length.
    fn count_steps(&mut self, way: f64) -> Result<(f64, Levels)> {
        let longest = (power_below(way.abs()) * 2.0 * MOST_MEDIANS).min(power_below(f64::MAX));
        Ok((longest, self.assign_levels(self.time(), longest, 0)?))
    }

    fn assign_levels(&mut self, time: f64, length: f64, least: usize) -> Result<Levels> {
        let counts = self.leveler.assign(&mut self.state, (time, length), least);
        counts.or_else(|error| {
            self.check_faults().and(Err(error.reworded(|message| format!("at the time {time:?}, {message}"))))
        })
    }

    /// Tries shared steps that move nothing, until no particle wants a shorter one.
    fn find_first_steps(&mut self, way: f64) -> Result<()> {
        self.state.wanted.resize_filled(self.state.ids.len(), 0)?;
        self.next.accelerations.copy_from(&self.state.accelerations)?;
        self.state.levels.truncate(0);
        self.end_steps((self.time(), 0.0), (&Substep::zeroed(), None), Outcome::Guess)?;
        let mut trial = f64::INFINITY;
        for _ in 0..MOST_TRIALS {
            let (longest, counts) = self.count_steps(way)?;
            let shortest = longest / (1_u64 << counts.deepest()) as f64;
            if shortest >= trial {
                break;
            }
            trial =
                if shortest > way.abs() { BLIND_TRIAL * power_below(way.abs()) } else { shortest.min(0.25 * trial) };
            self.state.levels.truncate(0);
            self.state.wanted.resize_filled(self.state.ids.len(), 0)?;
            self.substep(&self.block(trial.copysign(way)), (TICKS, 0), None, Outcome::Trial)?;
        }
        Ok(())
    }

    /// After an error that is not the run's own fault, nothing has changed.
    fn take_block(&mut self, end: f64) -> Result<()> {
        let block = self.block(end - self.time());
        self.sort_if_due()?;
        if !self.state.has_wanted()? {
            return self.end_block(self.clock.at(end, 0), 0);
        }
        let counts = self.assign_levels(block.start, block.length.abs(), 0)?;
        let has_substeps = counts.deepest() > 0;
        if has_substeps {
            self.state.save(&mut self.saved)?;
        }
        let mut active = std::mem::replace(&mut self.active, Buffer::new(self.state.device()));
        let taken = self.take_substeps(&block, counts, &mut active);
        self.active = active;
        let substeps = taken.inspect_err(|_| {
            if has_substeps {
                self.state.restore(&mut self.saved);
            }
        })?;
        self.end_block(self.clock.at(end, substeps), substeps)
    }

    /// Gives their number.
    fn take_substeps(&mut self, block: &Block, mut counts: Levels, active: &mut Buffer<u32>) -> Result<u64> {
        let device = self.state.device().clone();
        let (task, mut tick, mut substeps) = (device.task(TICKS as usize), 0, 0);
        loop {
            let deepest = counts.deepest();
            tick += TICKS >> deepest;
            let least = (TICKS.ilog2() - tick.trailing_zeros()) as usize;
            let is_subset = counts.own_from(least) < self.state.ids.len();
            if is_subset {
                self.leveler.list(&self.state.levels, (least, counts.own_from(least)), active)?;
            }
            let substep = || self.substep(block, (tick, deepest), is_subset.then_some(&*active), Outcome::OwnSteps);
            task.part((TICKS >> deepest) as usize, substep)?;
            substeps += 1;
            if tick == TICKS {
                return Ok(substeps);
            }
            counts = self.assign_levels(block.time_at(tick), block.length.abs(), least)?;
        }
    }
}
