//! Cells, periodic flags and batch indices as arrays on the device.

use nearkin_nbr_search::{Cause, Cells, Domain, Edges, Method, NeighborList, Query, Real, Result, Search};
use nearkin_testkit::{self as testkit, Emulator};

use crate::common::edges::{Layout, assert_edges, is_poisoned, read};
use crate::common::{Case, Form, METHODS, assert_matches, many, random};

type Cell = [[f64; 3]; 3];

const CUBE: Cell = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
const UNREDUCED: Cell = [[1.0, 0.125, 0.0], [700.25, 88.5, 0.0], [-3.0, 5.25, -0.875]];

fn check_in_cells<T: Real, const D: usize>(case: &Case<T, D>) -> Result<()> {
    let expected = case.expected_rows()?;
    let cells: Vec<_> = case.domains.iter().map(Domain::cell).collect();
    let flags: Vec<_> = case.domains.iter().map(|domain| domain.periodic_axes().map(u8::from)).collect();
    for device in testkit::devices() {
        let (cells, flags) = (device.upload(&cells)?, device.upload(&flags)?);
        for method in METHODS {
            let (builder, cells) = (Search::builder(&device).method(method), Cells::new(&cells).periodic(&flags));
            let mut search = match &case.systems {
                Some(systems) => builder.build_batch_in_cells(&case.positions, systems, cells)?,
                None => builder.build_in_cell(&case.positions, cells)?,
            };
            let mut list = NeighborList::new(&device);
            search.run(&case.query(), &mut list)?;
            assert_matches(&list, &expected, case.form, &format!("by {method:?} on {device}"))?;
        }
    }
    Ok(())
}

#[test]
fn cells_as_arrays_give_the_oracles_pairs() -> Result<()> {
    fn in_given_order<T, const D: usize>(case: Case<T, D>) -> Case<T, D> {
        Case { form: Form { curve_order: false, ..case.form }, ..case }
    }
    for seed in 0..8 {
        check_in_cells(&in_given_order(random::case::<f32, 3>(seed)))?;
        check_in_cells(&in_given_order(random::case::<f32, 2>(seed)))?;
        check_in_cells(&in_given_order(random::case::<f32, 1>(seed)))?;
    }
    for periodic in [[true; 3], [true, true, false], [false; 3]] {
        let (positions, domain) = (testkit::uniform::<f64, 3>(40, 1), Domain::new(UNREDUCED, periodic)?);
        check_in_cells(&Case::new(positions.clone(), domain, 0.6))?;
        check_in_cells(&Case::<f32, 3>::nearest(testkit::uniform(40, 1), domain, 50))?;
    }
    Ok(())
}

#[test]
fn a_bad_cell_is_the_error_that_its_domain_would_be() -> Result<()> {
    let with_last = |vector: [f64; 3]| [CUBE[0], CUBE[1], vector];
    let vectors =
        [[0.0, f64::NAN, 1.0], [0.0; 3], [1.0, 1.0, 0.0], [1e9, 0.0, 1.0], [0.0, 0.0, 1e-160], [0.0, 0.0, 1e38]];
    let positions = [[0.5_f32; 3], [f32::NAN; 3]];
    for device in testkit::devices() {
        for (cell, method) in vectors.map(with_last).into_iter().flat_map(|cell| METHODS.map(|method| (cell, method))) {
            let builder = Search::builder(&device).method(method);
            let in_domain =
                Domain::new(cell, [true; 3]).and_then(|domain| builder.clone().domain(domain).build(&positions));
            let (wanted, mut list) = (in_domain.unwrap_err(), NeighborList::new(&device));
            let mut run = |search: Result<Search<f32, 3>>| search?.run(&Query::within(0.25), &mut list);
            let error = run(builder.build_in_cell(&positions, Cells::new(&[cell]))).unwrap_err();
            assert_eq!(error, wanted, "by {method:?} on {device}");
            let error = run(builder.build_batch_in_cells(&positions, &[0, 0], Cells::new(&[CUBE, cell]))).unwrap_err();
            assert_eq!(error, wanted.at(1), "by {method:?} on {device}");
        }
    }
    Ok(())
}

#[test]
fn arrays_of_the_wrong_length_and_an_update_without_its_cell_are_refused() -> Result<()> {
    for device in testkit::devices() {
        let (builder, positions) = (Search::builder(&device), [[0.5_f32; 3]]);
        let two_cells = builder.build_in_cell(&positions, Cells::new(&[CUBE; 2])).unwrap_err();
        let flags = Cells::new(&[CUBE; 3]).periodic(&[[1; 3]; 2]);
        let two_flags = builder.build_batch_in_cells(&positions, &[0], flags).unwrap_err();
        assert_eq!([two_cells.cause(), two_flags.cause()], [Some(Cause::WrongLength); 2]);
        let mut search = builder.build_in_cell(&positions, Cells::new(&[CUBE]))?;
        assert_eq!(search.update(&positions).unwrap_err().cause(), Some(Cause::NotReady));

        let mut list = NeighborList::new(&device);
        for (domain, pairs) in [(Domain::open(), 0), (Domain::periodic([1.0; 3])?, 6)] {
            search.update_in_cell(&positions, Cells::new(&[UNREDUCED]))?;
            search.update_in(&positions, domain)?;
            search.run(&Query::within(1.25), &mut list)?;
            assert_eq!(list.pairs(), pairs, "on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_radius_of_too_many_images_or_neighbors_is_refused_by_every_method() -> Result<()> {
    let positions = testkit::uniform::<f32, 3>(1000, 2);
    for device in testkit::devices() {
        for method in METHODS.into_iter().chain([Method::Auto]) {
            let mut search = Search::builder(&device).method(method).build_in_cell(&positions, Cells::new(&[CUBE]))?;
            for radius in [120.0, 1e3, 1e300] {
                let error = search.run(&Query::within(radius).counts_only(), &mut NeighborList::new(&device));
                assert_eq!(error.unwrap_err().cause(), Some(Cause::OverLimit), "by {method:?} on {device}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_graph_replays_a_step_while_cells_flags_and_batch_indices_change() -> Result<()> {
    let form = Form { shifts: true, distances: true, ..Form::default() };
    let narrowed = |cell: Cell| cell.map(|vector| vector.map(|x| x as f32));
    for device in testkit::gpus() {
        let count = many(&device).min(3000);
        let (points, radius, capacity) =
            (testkit::uniform::<f32, 3>(count, 3), (3.0 / count as f64).cbrt(), 30 * count);
        let (positions, query) = (device.upload(&points)?, Query::within(radius).with_shifts().with_distances());
        let query = query.fixed_n_pairs(capacity);
        for (method, systems) in METHODS.into_iter().flat_map(|method| [(method, 1), (method, 3)]) {
            let (mut cells, mut flags) = (device.upload(&vec![narrowed(CUBE); systems])?, device.upload(&[[1; 3]])?);
            let (mut indices, mut edges) = (device.upload(&vec![0; count])?, Edges::new(&device));
            let mut search = Search::builder(&device).method(method).build(&positions)?;
            let mut step = || {
                let cells = Cells::new(&cells).periodic(&flags);
                match systems {
                    1 => search.update_in_cell(&positions, cells)?,
                    _ => search.update_batch_in_cells(&positions, &indices, cells)?,
                }
                search.edges(&query, &mut edges)
            };
            step()?;
            // SAFETY: no size changes while the graph lives.
            let graph = unsafe { device.capture(step)? };
            let context = format!("for {systems} systems by {method:?} on {device}");

            let tiny = CUBE.map(|vector| vector.map(|x| x * 1e-4));
            for (cell, cause) in [([CUBE[0]; 3], Cause::Singular), (tiny, Cause::OverLimit)] {
                cells.write(&vec![narrowed(cell); systems])?;
                graph.replay()?;
                assert!(is_poisoned(&read(&edges, form)?, form), "{context}");
                assert_eq!((edges.check().unwrap_err().cause(), edges.needed().read_one(0)?), (Some(cause), -1));
            }
            for (frame, periodic) in [[true; 3], [true, false, true], [false; 3]].into_iter().enumerate() {
                let frame_cells: Vec<_> = (0..systems).map(|k| [UNREDUCED, CUBE][(frame + k) % 2]).collect();
                let of_particles: Vec<_> = (0..count).map(|i| (i >> (4 * frame)) as u32 % systems as u32).collect();
                cells.write(&Vec::from_iter(frame_cells.iter().copied().map(narrowed)))?;
                flags.write(&[periodic.map(u8::from)])?;
                indices.write(&of_particles)?;
                graph.replay()?;
                edges.check()?;
                let domains = frame_cells.iter().map(|&cell| Domain::new(cell, periodic)).collect::<Result<_>>()?;
                let case =
                    Case { domains, systems: Some(of_particles), ..Case::new(points.clone(), Domain::open(), radius) };
                let expected = case.expected_rows()?;
                assert_edges::<f32, 3>(read(&edges, form)?, &expected, (form, Layout::Ascending, capacity), &context);
            }
        }
    }
    Ok(())
}

#[test]
fn a_settled_step_in_a_cell_on_the_device_waits_once_and_allocates_nothing() -> Result<()> {
    let emulator = Emulator::new().start();
    let device = &emulator.device();
    let (positions, cell) = (device.upload(&testkit::uniform::<f32, 3>(100, 4))?, device.upload(&[CUBE])?);
    let (mut search, mut edges) =
        (Search::builder(device).build_in_cell(&positions, Cells::new(&cell))?, Edges::new(device));
    search.edges(&Query::within(0.25), &mut edges)?;
    let before = emulator.counts();
    search.update_in_cell(&positions, Cells::new(&cell))?;
    search.edges(&Query::within(0.25), &mut edges)?;
    let step = emulator.counts() - before;
    assert_eq!((step.allocations, step.launches, step.waits), (0, 2, 1));
    Ok(())
}
