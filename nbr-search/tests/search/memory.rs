//! However little memory the host has left, each call gives its answer or an error, and the process lives.

use std::process::Command;

use nearkin_kernels::host::fits as fits_on_host;
use nearkin_nbr_search::{Buffer, Device, Domain, Edges, ErrorKind, NeighborList, Query, Result, Search, Targets};
use nearkin_testkit as testkit;

const IS_LIMITED: &str = "NEARKIN_TEST_IS_LIMITED";

#[test]
fn calls_fail_cleanly_at_every_limit_on_the_address_space() -> Result<()> {
    if std::env::var_os(IS_LIMITED).is_some() {
        return run_with_ever_more_room();
    }
    let output = Command::new("sh")
        .args(["-c", "ulimit -v 1000000 && exec \"$0\" --test-threads 1 calls_fail_cleanly_at_every_limit"])
        .arg(std::env::current_exe().unwrap())
        .envs([(IS_LIMITED, "1"), ("RAYON_NUM_THREADS", "2"), ("MALLOC_ARENA_MAX", "1")])
        .output()
        .unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    Ok(())
}

fn run_with_ever_more_room() -> Result<()> {
    const COUNT: usize = 100_000;
    let (device, positions) = (Device::cpu(), testkit::uniform::<f32, 3>(COUNT, 1));
    let (systems, domains) = (Vec::from_iter(0..COUNT as u32), vec![Domain::periodic([1.0; 3])?; COUNT]);
    let edges = Vec::from_iter((0..1 << 20).map(|edge| f64::from(edge) * 2e-8));
    let search = || Search::builder(&device).build(&positions);
    let pairs = |mut search: Search<f32, 3>, query: Query<f32, 3>| {
        let mut list = NeighborList::new(&device);
        search.run(&query, &mut list)?;
        list.to_edges(&mut Edges::new(&device))?;
        list.to_rows().map(|_| list.pairs())
    };
    let calls: [&dyn Fn() -> Result<u64>; 5] = [
        &|| pairs(Search::builder(&device).build_batch(&positions, &systems, &domains)?, Query::within(1.125)),
        &|| pairs(search()?, Query::within(2.0).targets(Targets::range(0..20)).sorted()),
        &|| pairs(search()?, Query::nearest(8).with_distances()),
        &|| search()?.kth_distances(&Query::nearest(0), &mut Buffer::new(&device)).map(|()| 0),
        &|| Ok(search()?.histogram(&edges, Targets::all())?.iter().sum()),
    ];
    let mut failures = 0;
    for call in calls {
        let expected = call()?;
        let fails_with = |room: usize| {
            // The library keeps a share of what is free in hand, so each piece leaves some more to take.
            let take = |_| Vec::<u8>::with_capacity(device.available_memory().unwrap().saturating_sub(room));
            let ballast = [0; 3].map(take);
            // This makes the library ask the system again.
            assert!(!fits_on_host(usize::MAX));
            let result = call();
            drop(std::hint::black_box(ballast));
            result.map(|found| assert_eq!(found, expected)).is_err_and(|error| {
                assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
                true
            })
        };
        failures += (0..150).position(|step| !fails_with(step * (2 << 20))).expect("it never had room");
    }
    assert!(failures > 20, "{failures}");
    Ok(())
}
