//! When the grid runs, and that it gives what the tree gives.

use nearkin_nbr_search::{Device, Domain, Method, NeighborList, Query, Result, Search, Targets};
use nearkin_testkit::{self as testkit, Emulator};

use crate::common::{Case, assert_matches, many};

/// Enough for `Auto` to sort them on a GPU.
const SORTED: usize = 11_000;

#[test]
fn auto_chooses_the_grid_where_the_density_is_even_whatever_came_before() -> Result<()> {
    let (even, mut clustered) = (testkit::uniform::<f32, 3>(SORTED, 1), testkit::uniform::<f32, 3>(SORTED, 2));
    clustered.iter_mut().step_by(50).for_each(|point| *point = point.map(|x| 1e3 * x));
    let query = Query::within(0.04).with_stats();
    for device in testkit::devices() {
        let (mut search, mut list) = (Search::builder(&device).build(&even)?, NeighborList::new(&device));
        let mut first_rows = None;
        for (points, method) in [(&even, Method::Grid), (&clustered, Method::Tree), (&even, Method::Grid)] {
            search.update(points)?;
            search.run(&query, &mut list)?;
            assert_eq!(list.stats().unwrap().method, method, "on {device}");
            let mut rows = list.to_rows()?;
            assert!(method == Method::Tree || *first_rows.get_or_insert(rows.clone()) == rows, "on {device}");
            rows.iter_mut().for_each(|row| row.sort_unstable());
            assert!(rows == nearkin_nbr_search::neighbors(&Device::cpu(), points, 0.04)?, "on {device}");
        }
    }
    Ok(())
}

#[test]
fn the_forced_grid_takes_vacuum_outliers_and_a_radius_beyond_the_cell() -> Result<()> {
    for device in testkit::devices() {
        let (count, cube) = (many(&device).min(3000), Domain::periodic([1.0; 3])?);
        let (even, radius) = (testkit::uniform::<f32, 3>(count, 3), (4.0 / count as f64).cbrt());
        let changed = |change: fn(usize, [f32; 3]) -> [f32; 3]| {
            even.iter().enumerate().map(|(k, &point)| change(k, point)).collect()
        };
        let cases = [
            Case::new(changed(|k, [x, y, z]| [x / 4.0 + (k % 2) as f32 / 2.0, y / 2.0, z]), cube, radius),
            Case::new(
                changed(|k, point| point.map(|x| if k % 211 == 0 { 1e9 * x } else { x })),
                Domain::open(),
                radius,
            ),
            Case::new(changed(|_, [x, y, _]| [0.5, x, y]), cube, radius / 2.0),
            Case::new(even[..40].to_vec(), cube, 1.7),
            Case::new(even.clone(), cube, 0.0),
        ];
        for (number, mut case) in cases.into_iter().enumerate() {
            case.form.stats = true;
            let mut list = NeighborList::new(&device);
            case.search(&device, Method::Grid)?.run(&case.query(), &mut list)?;
            assert_eq!(list.stats().unwrap().method, Method::Grid, "in case {number} on {device}");
            assert_matches(&list, &case.expected_rows()?, case.form, &format!("in case {number} on {device}"))?;
        }
    }
    Ok(())
}

#[test]
fn a_bin_too_large_for_shared_memory_gives_the_same_rows_every_time() -> Result<()> {
    let mut points = testkit::uniform::<f32, 3>(9000, 6);
    points[..8000].iter_mut().for_each(|[_, _, z]| *z /= 10.0);
    let case = Case::new(points, Domain::periodic([1.0; 3])?, 0.02);
    let expected = case.expected_rows()?;
    for device in testkit::gpus() {
        let mut lists = [(); 2].map(|()| NeighborList::new(&device));
        for list in &mut lists {
            case.search(&device, Method::Grid)?.run(&case.query(), list)?;
        }
        assert_matches(&lists[0], &expected, case.form, &format!("on {device}"))?;
        assert!(lists[0].to_rows()? == lists[1].to_rows()?, "on {device}");
    }
    Ok(())
}

#[test]
fn a_batch_of_one_system_takes_the_grid_and_still_checks_its_indices() -> Result<()> {
    let mut case = Case::<f32, 3>::new(testkit::uniform(700, 7), Domain::periodic([1.0; 3])?, 0.12);
    case.form.stats = true;
    let (query, mut systems) = (case.query(), vec![0; 700]);
    for device in testkit::devices() {
        let (builder, mut list) = (Search::builder(&device).method(Method::Grid), NeighborList::new(&device));
        let mut run = |systems: &[u32]| {
            builder.build_batch(&case.positions, systems, &[Domain::periodic([1.0; 3])?])?.run(&query, &mut list)
        };
        systems[5] = 1;
        assert_eq!(run(&systems).unwrap_err().argument(), Some("batch"), "on {device}");
        systems[5] = 0;
        run(&systems)?;
        assert_eq!(list.stats().unwrap().method, Method::Grid, "on {device}");
        assert_matches(&list, &case.expected_rows()?, case.form, &format!("on {device}"))?;
    }
    Ok(())
}

/// There are enough particles for several bins, and for several chunks that write to each.
#[test]
fn the_cpus_rows_are_the_trees_and_in_one_order_on_any_number_of_threads() -> Result<()> {
    let mut points = testkit::uniform::<f64, 3>(40_003, 5);
    // The bins in the vacuum are empty, and positions on the far side of it are wrapped.
    points.iter_mut().for_each(|[_, _, z]| *z = *z / 4.0 + if *z < 0.5 { 0.0 } else { 1.625 });
    let (device, case) = (Device::cpu(), Case::new(points, Domain::periodic([1.0; 3])?, 0.03));
    let rows_by = |method: Method, threads: usize| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut list = NeighborList::new(&device);
            case.search(&device, method)?.run(&case.query().with_stats(), &mut list)?;
            assert_eq!(list.stats().unwrap().method, method);
            list.to_rows()
        })
    };
    let (mut rows, mut expected) = (rows_by(Method::Grid, 1)?, rows_by(Method::Tree, 2)?);
    assert!(rows == rows_by(Method::Grid, 3)?);
    rows.iter_mut().chain(&mut expected).for_each(|row| row.sort_unstable());
    assert!(rows == expected && rows.iter().map(Vec::len).sum::<usize>() > 400_000);
    Ok(())
}

#[test]
fn a_range_of_targets_has_the_rows_of_a_whole_list_on_the_cpu() -> Result<()> {
    let (device, within) = (Device::cpu(), Query::within(0.05).sorted());
    let case = Case::<f32, 3>::new(testkit::uniform(SORTED, 3), Domain::periodic([0.75; 3])?, 0.05);
    for method in [Method::Grid, Method::Tree] {
        let (mut search, mut list) = (case.search(&device, method)?, NeighborList::new(&device));
        let whole = search.run(&within, &mut list).and_then(|()| list.to_rows())?;
        // The long ones take the particles' order, and the short one between them is sorted by itself.
        for range in [0..9000, 100..200, 3000..SORTED] {
            search.run(&within.clone().targets(Targets::range(range.clone())), &mut list)?;
            assert!(list.to_rows()? == whole[range], "by {method:?}");
        }
    }
    Ok(())
}

#[test]
fn rows_do_not_depend_on_the_order_of_gpu_threads() -> Result<()> {
    let case = Case::<f32, 3>::new(testkit::uniform(500, 4), Domain::open(), 0.2);
    let rows = [1, 2].map(|seed| {
        let device = Emulator::new().with_seed(seed).device();
        let mut list = NeighborList::new(&device);
        case.search(&device, Method::Grid)?.run(&case.query(), &mut list).and_then(|()| list.to_rows())
    });
    let [first, second] = rows;
    assert_eq!(first?, second?);
    Ok(())
}
