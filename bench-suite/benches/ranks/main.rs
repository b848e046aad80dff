//! Some rows on several ranks, with their balance and their exchanges. `docs/performance.md` says how to run it.
//!
//! - `speed ROW LOG2` times a row on 2^LOG2 particles. One rank takes the plain call, to compare with.
//! - `growth ROW LOG2` counts a rank's memory and traffic on 8 and on 64 threads, with 2^LOG2 particles for each.

mod memory;
mod rows;

use std::time::Instant;

use anyhow::{Context, Result, bail};
use nearkin_partition::{Device, Ranks};
use nearkin_testkit::on_ranks;

use self::rows::{Input, Row};

const REPEATS: usize = 3;

fn main() -> Result<()> {
    let words = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let usage =
        "give `speed` or `growth`; `search`, `groups`, `gravity` or `periodic`; and the logarithm of the particles";
    let [what, row, log2] = &words[..] else { bail!(usage) };
    let (row, count) = (Row::named(row).context(usage)?, 1 << log2.parse::<u32>().context(usage)?);
    match what.as_str() {
        "speed" => with_world(|ranks| speed(ranks, row, count)),
        "growth" => [8, 64].into_iter().try_for_each(|size| growth(size, row, count)),
        _ => bail!(usage),
    }
}

#[cfg(feature = "mpi")]
fn with_world(work: impl FnOnce(&Ranks) -> Result<()>) -> Result<()> {
    use nearkin_partition::{IntoRanks, mpi};
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).context("MPI has started already")?;
    work(&universe.world().into_ranks())
}

#[cfg(not(feature = "mpi"))]
fn with_world(work: impl FnOnce(&Ranks) -> Result<()>) -> Result<()> {
    work(&Ranks::ALONE)
}

/// The least of some times, each of the slowest rank, and the most bytes that a rank receives.
fn speed(ranks: &Ranks, row: Row, count: usize) -> Result<()> {
    let device = Device::auto_for(ranks);
    let mut input = Input::share(row, &row.particles(count), ranks, &device)?;
    for start in ["unsorted", "balanced"].into_iter().take(ranks.size()) {
        let (mut least, mut found) = (f64::INFINITY, (String::new(), 0));
        for _ in 0..REPEATS {
            let (copy, _, before, timer) = (input.copy()?, ranks.total(0)?, ranks.bytes_received(), Instant::now());
            let answer = if ranks.size() == 1 { input.alone() } else { input.across(copy, false) }?;
            least = least.min(ranks.reduce(timer.elapsed().as_secs_f64(), f64::max)?);
            found = (answer, ranks.reduce(ranks.bytes_received() - before, u64::max)?);
        }
        if ranks.rank() == 0 {
            let (size, threads, (answer, bytes)) = (ranks.size(), rayon::current_num_threads(), found);
            println!(
                "{row:?}, {start}, {size} ranks of {threads} threads on {device}: {:.0} ms, {bytes} bytes, {answer}",
                1e3 * least
            );
        }
        input.balance()?;
    }
    Ok(())
}

/// The most of any rank, for each of its `count` uniform particles: unsorted, and then balanced as between two steps.
fn growth(size: usize, row: Row, count: usize) -> Result<()> {
    let particles = Row::Search.particles(size * count);
    let each = on_ranks(size, |ranks| {
        memory::count_for(ranks.rank());
        let mut input = Input::share(row, &particles, ranks, &Device::cpu())?;
        for start in ["unsorted", "balanced"] {
            let (before, _) = (ranks.bytes_received(), memory::take_peak());
            let answer = input.across(input.copy()?, true)?;
            let own =
                [memory::take_peak() as u64, ranks.bytes_received() - before].map(|bytes| bytes as f64 / count as f64);
            let [memory, traffic] = ranks.reduce(own, |a, b| [a[0].max(b[0]), a[1].max(b[1])])?;
            if ranks.rank() == 0 {
                println!("{row:?}, {start}, {size} ranks: {memory:.0} bytes held and {traffic:.1} received, {answer}");
            }
            input.balance()?;
        }
        Ok(())
    });
    each.into_iter().collect()
}
