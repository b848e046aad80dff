//! Brute force on a GPU: its filters, its order of edges, and what a step costs.

use nearkin_nbr_search::{Domain, Edges, Method, NeighborList, Query, Real, Result, Rule, Search};
use nearkin_testkit::{self as testkit, Emulator};

use crate::common::edges::{Layout, assert_edges, read};
use crate::common::{Case, Form, Radius, assert_matches, many, scaled};

const SKEWED: [[f64; 3]; 3] = [[1.0, 0.0, 0.125], [2.25, 1.0, 0.0], [0.25, -0.375, 1.0]];

fn check_edges<T: Real>(case: &Case<T, 3>, search: &mut Search<T, 3>, edges: &mut Edges<T, 3>) -> Result<()> {
    let expected = case.expected_rows()?;
    let (pairs, context) = (expected.iter().map(Vec::len).sum(), format!("on {}", search.device()));
    for (query, layout) in [(case.query(), Layout::Ascending), (case.query().ordered(false), Layout::AnyOrder)] {
        search.edges(&query, edges)?;
        assert_edges::<T, 3>(read(edges, case.form)?, &expected, (case.form, layout, pairs), &context);
    }
    Ok(())
}

#[test]
fn every_filter_keeps_every_pair() -> Result<()> {
    let positions = scaled::<f32>(&testkit::uniform(1100, 1), 3.0, -1.0);
    let radii = Radius::ForEach((0..1100).map(|i| 0.03 * (i % 7) as f32).collect(), Rule::Mean);
    for (periodic, radius, half) in [
        ([true; 3], Radius::ForAll(0.125), false),
        ([true; 3], radii.clone(), true),
        ([false, true, false], Radius::ForAll(0.2), true),
        ([false; 3], radii, false),
    ] {
        let form = Form { shifts: true, half, ..Form::default() };
        let case = Case { radius, form, ..Case::new(positions.clone(), Domain::new(SKEWED, periodic)?, 0.0) };
        assert!(case.check_on(&testkit::gpus(), &[Method::BruteForce])? > 100);
    }
    Ok(())
}

#[test]
fn the_filter_keeps_pairs_just_within_the_radius() -> Result<()> {
    let positions = testkit::lattice::<f64, 3>(8, 0.125);
    for (radius, neighbors) in [(0.125, 0), (0.125_f64.next_up(), 6)] {
        let case = Case::new(positions.clone(), Domain::periodic([1.0; 3])?, radius);
        assert_eq!(case.check_on(&testkit::gpus(), &[Method::BruteForce])?, 512 * neighbors);
    }
    Ok(())
}

#[test]
fn edges_of_a_batch_ascend_whether_or_not_it_is_sorted() -> Result<()> {
    for device in testkit::gpus() {
        let mut search = Search::builder(&device).method(Method::BruteForce).build(&[[0.0_f32; 3]])?;
        let (count, mut edges) = (many(&device), Edges::new(&device));
        let systems = count / 20;
        let domain = |system: usize| Domain::new(SKEWED, [true, system % 3 != 1, system % 4 != 2]);
        let domains = (0..systems + 1).map(domain).collect::<Result<Vec<_>>>()?;
        for is_sorted in [true, false, true] {
            let system_of =
                |i: usize| if is_sorted { i * i * systems / (count * count) } else { i * 7 % systems } as u32;
            let case = Case {
                systems: Some((0..count).map(system_of).collect()),
                domains: domains.clone(),
                ..Case::new(testkit::uniform(count, 2), Domain::open(), 0.7)
            };
            search.update_batch(&case.positions, case.systems.as_ref().unwrap(), &domains)?;
            check_edges(&case, &mut search, &mut edges)?;
        }
    }
    Ok(())
}

#[test]
fn edges_ascend_over_many_blocks_and_in_rows_too_long_to_stage() -> Result<()> {
    let line = Domain::new([[1.0, 0.0, 0.0], [0.0; 3], [0.0; 3]], [true, false, false])?;
    let pairs = Case {
        systems: Some((0..9000).map(|i| i / 2).collect()),
        domains: vec![line; 4500],
        ..Case::new(testkit::uniform(9000, 3), line, 0.5)
    };
    let (dense, far) = (Domain::periodic([1.0; 3])?, Case::new(testkit::uniform(1, 5), line, 200.5));
    for case in [pairs, Case::<f32, 3>::new(testkit::uniform(70, 4), dense, 1.25), far] {
        for device in testkit::gpus() {
            check_edges(&case, &mut case.search(&device, Method::BruteForce)?, &mut Edges::new(&device))?;
        }
    }
    Ok(())
}

#[test]
fn a_batch_with_one_large_system_is_left_to_the_tree() -> Result<()> {
    // Two particles of the first system are far apart in the order, and all others are alone in theirs.
    let count = 12_000;
    let systems: Vec<u32> = (0..count).map(|i| i % (count - 1)).collect();
    for device in testkit::gpus() {
        let positions = vec![[0.0_f32; 3]; count as usize];
        let mut search = Search::builder(&device).build_batch(&positions, &systems, &vec![Domain::open(); 12_000])?;
        let (query, mut list) = (Query::within(1.0).with_stats(), NeighborList::new(&device));
        for query in [query.clone(), query.fixed_n_pairs(2)] {
            search.run(&query, &mut list)?;
            assert_eq!((list.stats().unwrap().method, list.pairs()), (Method::Tree, 2), "on {device}");
        }
    }
    Ok(())
}

#[test]
fn an_update_of_many_blocks_reports_its_own_fault_and_no_earlier_one() -> Result<()> {
    let mut positions = vec![[0.0_f32; 3]; 270_000];
    for device in testkit::gpus() {
        positions[269_999][0] = f32::NAN;
        let mut search = Search::builder(&device).build(&positions)?;
        assert_eq!(search.check().unwrap_err().index(), Some(269_999), "on {device}");
        positions[269_999][0] = 0.0;
        search.update(&positions).and_then(|()| search.check())?;
    }
    Ok(())
}

#[test]
fn a_step_of_a_batch_is_two_launches_and_one_wait_even_after_an_error() -> Result<()> {
    let emulator = Emulator::new().start();
    let (device, domain) = (&emulator.device(), Domain::periodic([1.0; 3])?);
    let systems: Vec<u32> = (0..200).map(|i| i / 50).collect();
    let case = Case {
        systems: Some(systems.clone()),
        domains: vec![domain; 4],
        ..Case::new(testkit::uniform(200, 6), domain, 0.3)
    };
    let (positions, systems) = (device.upload::<[f32; 3]>(&case.positions)?, device.upload(&systems)?);
    let (mut search, mut edges) = (case.search(device, Method::Auto)?, Edges::new(device));
    check_edges(&case, &mut search, &mut edges)?;
    search.update_batch(&[[f32::NAN; 3]; 200], &[4; 200], &case.domains)?;
    search.edges(&case.query(), &mut edges).unwrap_err();

    let before = emulator.counts();
    search.update_batch(&positions, &systems, &case.domains)?;
    search.edges(&case.query(), &mut edges)?;
    let step = emulator.counts() - before;
    assert_eq!((step.allocations, step.launches, step.waits), (0, 2, 1));
    let mut list = NeighborList::new(device);
    search.run(&case.query(), &mut list)?;
    assert_matches(&list, &case.expected_rows()?, case.form, "after an error")
}
