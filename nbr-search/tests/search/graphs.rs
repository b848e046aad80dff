//! Steps of fixed capacity neither wait nor allocate, and a graph replays them.

use nearkin_nbr_search::{Cause, Domain, Edges, Method, NeighborList, Query, Result, Rule, Search, Targets, gather};
use nearkin_testkit::{self as testkit, Emulator};

use crate::common::edges::{Layout, assert_edges, is_poisoned, read};
use crate::common::{Case, Form, METHODS, Radius, assert_matches, many};

/// Frames of one size that differ in every other way: even, clustered, with outliers, and with a pile.
fn frames(count: usize) -> Vec<Vec<[f32; 3]>> {
    let mut frames = vec![testkit::uniform(count, 1), testkit::plummer(count, 2), testkit::uniform(count, 3)];
    frames[2][..3].copy_from_slice(&[[900.0, 0.0, 0.0], [0.0, -4e4, 0.0], [0.5, 0.5, 3e5]]);
    frames.push(testkit::uniform(count, 4));
    frames[3][..50].fill([0.25; 3]);
    frames
}

#[test]
fn a_graph_replays_edges_by_every_method_while_the_positions_change() -> Result<()> {
    let form = Form { shifts: true, distances: true, ..Form::default() };
    for device in testkit::gpus() {
        let (count, domain) = (many(&device).min(3000), Domain::periodic([1.0; 3])?);
        let (frames, radius, capacity) = (frames(count), (3.0 / count as f64).cbrt(), 30 * count);
        for (method, layout) in
            METHODS.into_iter().flat_map(|method| [Layout::Ascending, Layout::AnyOrder].map(|to| (method, to)))
        {
            let query = Query::within(radius).with_shifts().with_distances().fixed_n_pairs(capacity);
            let query = if layout == Layout::AnyOrder { query.ordered(false) } else { query };
            let (mut positions, mut edges) = (device.upload(&frames[0])?, Edges::new(&device));
            let mut search = Search::builder(&device).domain(domain).method(method).build(&positions)?;
            search.edges(&query, &mut edges)?;
            // SAFETY: no size changes while the graph lives.
            let graph = unsafe {
                device.capture(|| search.update(&positions).and_then(|()| search.edges(&query, &mut edges)))?
            };
            let context = format!("as {layout:?} by {method:?} on {device}");

            let (mut bad, piled) = (frames[0].clone(), vec![[0.5; 3]; count]);
            bad[7][1] = f32::NAN;
            for (frame, cause) in [(&bad, Cause::NotFinite), (&piled, Cause::OverLimit)] {
                positions.write(frame)?;
                graph.replay()?;
                assert!(is_poisoned(&read(&edges, form)?, form), "{context}");
                assert_eq!(edges.check().unwrap_err().cause(), Some(cause), "{context}");
                let needed = edges.needed().to_vec()?[0];
                assert!(if cause == Cause::NotFinite { needed == -1 } else { needed > capacity as i64 }, "{context}");
            }
            for frame in &frames {
                positions.write(frame)?;
                graph.replay()?;
                edges.check()?;
                let expected = Case::new(frame.clone(), domain, radius).expected_rows()?;
                assert_edges::<f32, 3>(read(&edges, form)?, &expected, (form, layout, capacity), &context);
            }
        }
    }
    Ok(())
}

#[test]
fn a_graph_replays_lists_by_radii_and_of_the_nearest() -> Result<()> {
    for device in testkit::gpus() {
        let count = many(&device).min(3000);
        let mut radii = vec![(2.0 / count as f32).cbrt(); count];
        radii[40] = 1e7;
        let by_radii =
            Case { radius: Radius::ForEach(radii.clone(), Rule::Target), ..Case::new(vec![], Domain::open(), 0.0) };
        let radii = device.upload(&radii)?;
        let queries = [
            Query::within_radii(&radii, Rule::Target).fixed_n_pairs(30 * count),
            Query::nearest(8).with_distances().padded_to(8),
        ];
        for (case, query) in [by_radii, Case::nearest(vec![], Domain::open(), 8)].into_iter().zip(queries) {
            let (query, frames) = (query.with_shifts(), frames(count));
            let (mut positions, mut list) = (device.upload(&frames[0])?, NeighborList::new(&device));
            let mut search = Search::builder(&device).method(Method::Grid).build(&positions)?;
            search.run(&query, &mut list)?;
            // SAFETY: no size changes while the graph lives.
            let graph =
                unsafe { device.capture(|| search.update(&positions).and_then(|()| search.run(&query, &mut list)))? };
            for frame in frames {
                positions.write(&frame)?;
                graph.replay()?;
                let expected = Case { positions: frame, ..case.clone() }.expected_rows()?;
                assert_matches(&list, &expected, case.form, &format!("on {device}"))?;
            }
            positions.write(&vec![[f32::INFINITY; 3]; count])?;
            graph.replay()?;
            assert!(list.counts().to_vec()?.iter().all(|&count| count == 0) && list.to_rows().is_err(), "on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_query_after_a_replay_sees_the_replays_particles() -> Result<()> {
    for device in testkit::gpus() {
        let (frames, domain) = (frames(300), Domain::periodic([1.0; 3])?);
        let mut positions = device.upload(&frames[0])?;
        let mut search = Search::builder(&device).domain(domain).build(&positions)?;
        // SAFETY: no size changes while the graph lives.
        let graph = unsafe { device.capture(|| search.update(&positions))? };
        for frame in frames {
            positions.write(&frame)?;
            graph.replay()?;
            for case in [Case::nearest(frame.clone(), domain, 8), Case::new(frame, domain, 0.2)] {
                let mut list = NeighborList::new(&device);
                search.run(&case.query(), &mut list)?;
                assert_matches(&list, &case.expected_rows()?, case.form, &format!("on {device}"))?;
            }
        }
    }
    Ok(())
}

#[test]
fn a_settled_step_of_fixed_capacity_neither_waits_nor_allocates() -> Result<()> {
    let emulator = Emulator::new().start();
    let (device, domains) = (emulator.device(), [Domain::periodic([1.0; 3])?; 2]);
    let (positions, systems) = (device.upload(&testkit::uniform::<f32, 3>(300, 2))?, device.upload(&[1; 300])?);
    let picks = device.upload(&[5, 1, 200])?;
    for (method, is_batch) in
        METHODS.into_iter().chain([Method::Auto]).flat_map(|method| [(method, false), (method, true)])
    {
        let mut search = Search::builder(&device).domain(domains[0]).method(method).build(&positions)?;
        let within = Query::within(0.2).with_shifts();
        let queries = [
            within.clone().fixed_n_pairs(9000),
            within.clone().padded_to(40).sorted(),
            within.targets(Targets::indices(&picks)).fixed_n_pairs(200),
            Query::nearest(8).with_shifts().padded_to(8),
        ];
        for query in queries {
            let (mut edges, mut counts) = (Edges::new(&device), [emulator.counts(); 2]);
            for counted in &mut counts {
                if is_batch { search.update_batch(&positions, &systems, &domains) } else { search.update(&positions) }?;
                search.edges(&query, &mut edges)?;
                *counted = emulator.counts();
            }
            let step = counts[1] - counts[0];
            assert_eq!((step.allocations, step.waits), (0, 0), "by {method:?} for {query:?}");
            edges.check()?;
        }
    }
    Ok(())
}

#[test]
fn a_fault_that_the_positions_have_inherited_poisons_the_result() -> Result<()> {
    for device in testkit::gpus() {
        let (mut positions, mut edges) = (device.upload(&[[0.0_f32; 3]])?, Edges::new(&device));
        gather(&device.upload(&[[0.0; 3], [0.5; 3]])?, &device.upload(&[0, 1, 2])?, &mut positions)?;
        Search::builder(&device).build(&positions)?.edges(&Query::within(1.0).fixed_n_pairs(9), &mut edges)?;
        assert_eq!((edges.j().to_vec()?, edges.needed().read_one(0)?), (vec![-1; 9], -1), "on {device}");
        assert_eq!(edges.check().unwrap_err().cause(), Some(Cause::OutOfRange), "on {device}");
    }
    Ok(())
}

#[test]
fn queries_of_fixed_capacity_take_turns_with_no_wait_and_hand_on_their_methods() -> Result<()> {
    let emulator = Emulator::new().start();
    let (device, even) = (emulator.device(), testkit::uniform::<f32, 3>(11_000, 1));
    let queries = [0.02, 0.03].map(|radius| Query::within(radius).fixed_n_pairs(20_000).with_stats());
    let (mut search, mut list) = (Search::builder(&device).build(&even)?, NeighborList::new(&device));
    queries.iter().try_for_each(|query| search.run(query, &mut list))?;
    let mut clustered = even.clone();
    clustered.iter_mut().step_by(50).for_each(|point| *point = point.map(|x| 30.0 * x));
    let mut twin = Search::builder(&device).choosing_as(&search).build(&clustered)?;

    let before = emulator.counts();
    queries.iter().try_for_each(|query| search.run(query, &mut list))?;
    assert_eq!((emulator.counts() - before).waits, 0);
    twin.run(&queries[0], &mut list)?;
    assert_eq!(list.stats().unwrap().method, Method::Grid);
    Ok(())
}
