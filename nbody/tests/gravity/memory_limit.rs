//! Under any limit on the process's memory, a run on the CPU works or gives an error.

use std::process::Command;

use nearkin_kernels::host::{collect, filled};
use nearkin_nbody::{Bodies, Device, ErrorKind, Gravity, Leapfrog, Result, Softening};
use nearkin_testkit::Rng;

const COUNT: usize = 60_000;
const CHILD: &str = "NEARKIN_TEST_LIMITED";

/// Two clusters far apart with a pile in one, which takes every path that allocates.
fn simulate() -> Result<()> {
    let mut rng = Rng::new(1);
    let position = |i: usize| [(); 3].map(|()| if i < 500 { 0.5 } else { rng.uniform() as f32 + 1e4 * (i % 2) as f32 });
    let (positions, velocities) = (collect((0..COUNT).map(position))?, filled([0.0; 3], COUNT)?);
    let (masses, lengths) = (filled(1e-5, COUNT)?, collect((0..COUNT).map(|i| if i % 3 == 0 { 0.04 } else { 0.01 }))?);
    let gravity = Gravity::builder(&Device::cpu()).tolerance(1e-2).build()?;
    let mut run =
        Leapfrog::new(gravity, &Bodies::new(&positions, &masses, Softening::plummer_each(&lengths)), &velocities)?;
    run.step(1e-3)?;
    run.positions().and_then(|_| run.position_remainders()).map(drop)
}

#[test]
fn a_run_under_a_memory_limit_never_aborts() {
    if std::env::var_os(CHILD).is_some() {
        let outcome = simulate().map_err(|error| error.kind());
        assert!(matches!(outcome, Ok(()) | Err(ErrorKind::OutOfMemory)), "{outcome:?}");
        return println!("fits: {}", outcome.is_ok());
    }
    let fits = |mebibytes: usize| {
        let script = format!(
            "ulimit -d {}; exec \"$0\" --nocapture --test-threads 1 a_run_under_a_memory_limit",
            mebibytes << 10
        );
        let mut child = Command::new("sh");
        child.args(["-c", &script]).arg(std::env::current_exe().unwrap()).env(CHILD, "1").env("RAYON_NUM_THREADS", "2");
        let output = child.output().unwrap();
        assert!(output.status.success(), "under {mebibytes} MiB: {output:?}");
        String::from_utf8_lossy(&output.stdout).contains("fits: true")
    };
    let refusals = (16..400).step_by(5).position(fits);
    assert!(refusals.is_some_and(|refusals| refusals > 4), "{refusals:?}");
}
