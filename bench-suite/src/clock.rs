//! The clock, and how many runs make a median.

use std::time::{Duration, Instant};

use anyhow::Result;
use nearkin_kernels::Device;

use crate::Workload;

/// The first run compiles kernels and allocates, and the second lets sizes settle.
const WARM_UP_RUNS: usize = 2;
const LEAST_RUNS: usize = 5;
const MOST_RUNS: usize = 2001;
/// Short rows repeat for this long.
const BUDGET: Duration = Duration::from_millis(200);

/// The times of warm runs, in milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Times {
    pub median: f64,
    pub least: f64,
    pub runs: usize,
}

/// One run on the host's clock, from an idle device to an idle device, divided by its [steps](Workload::steps).
pub fn time_once(workload: &mut dyn Workload, device: &Device) -> Result<Duration> {
    workload.restore()?;
    device.synchronize()?;
    let start = Instant::now();
    workload.run()?;
    device.synchronize()?;
    Ok(start.elapsed() / workload.steps())
}

/// Warms `run` up and repeats it: `runs` times, or else as often as fits the budget. It returns its own time.
pub fn repeat(runs: Option<usize>, mut run: impl FnMut() -> Result<Duration>) -> Result<Times> {
    for _ in 0..WARM_UP_RUNS {
        run()?;
    }
    let (least, most) = runs.map_or((LEAST_RUNS, MOST_RUNS), |runs| (runs.max(1), runs));
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < least || (times.len() < most && start.elapsed() < BUDGET) {
        times.push(run()?.as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    let runs = times.len();
    Ok(Times { median: times[(runs - 1) / 2].midpoint(times[runs / 2]), least: times[0], runs })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_leaves_out_the_warm_up() -> Result<()> {
        let mut seconds = [900, 800, 7, 1, 2, 4].into_iter();
        let times = repeat(Some(4), || Ok(Duration::from_secs(seconds.next().unwrap())))?;
        assert_eq!((times.median, times.least, times.runs), (3000.0, 1000.0, 4));
        Ok(())
    }
}
