//! Inputs that break other searches, and those that reach each path on which a buffer spills.

use crate::common::{Case, Form, Of, Radius, body_centered, scaled};
use nearkin_nbr_search::{Domain, Method, NeighborList, Real, Result, Rule, Stats};
use nearkin_testkit as testkit;

/// The work of the tree search on each device.
fn stats<T: Real>(case: &Case<T, 3>) -> Result<Vec<Stats>> {
    let on = |device| {
        let mut list = NeighborList::new(device);
        case.search(device, Method::Tree)?.run(&case.query().counts_only().with_stats(), &mut list)?;
        Ok(list.stats().unwrap())
    };
    testkit::devices().iter().map(on).collect()
}

#[test]
fn neighbors_meet_across_a_periodic_face() -> Result<()> {
    let case = Case::new(vec![[0.125_f32], [0.5], [0.875]], Domain::periodic([1.0])?, 0.3125);
    let rows: Vec<Vec<_>> =
        (case.expected(&[0, 1, 2]).iter()).map(|row| row.iter().map(|n| (n.index, n.shift)).collect()).collect();
    assert_eq!(rows, [vec![(2, [-1])], vec![], vec![(0, [1])]]);
    assert_eq!(case.check()?, 2);
    Ok(())
}

#[test]
fn a_pair_at_the_radius_is_left_out_though_its_square_is_below() -> Result<()> {
    assert!(2.0 < 2_f64.sqrt().powi(2));
    let lattice = |radius| Case::<f32, 3>::new(testkit::lattice(4, 1.0), Domain::periodic([4.0; 3]).unwrap(), radius);
    assert_eq!(lattice(1.0).check()?, 0);
    assert_eq!(lattice(2_f64.sqrt()).check()?, 64 * 6);
    assert_eq!(lattice(2_f64.sqrt().next_up()).check()?, 64 * 18);
    Ok(())
}

#[test]
fn pairs_within_rounding_of_the_radius_follow_the_formula() -> Result<()> {
    let mut rng = testkit::Rng::new(5);
    let mut points: Vec<[f64; 3]> = testkit::uniform(150, 1);
    for k in 0..points.len() {
        let direction = [rng.normal(), rng.normal(), rng.normal()];
        let length = direction.iter().map(|x| x * x).sum::<f64>().sqrt();
        let step = 0.2 * (1.0 + rng.normal() * 10_f64.powi(-6 - k as i32 % 11)) / length;
        points.push(std::array::from_fn(|axis| points[k][axis] + step * direction[axis]));
    }
    for domain in [Domain::open(), Domain::new([[0.9, 0.1, 0.0], [0.3, 0.7, 0.1], [0.0, 0.2, 1.1]], [true; 3])?] {
        let mut case = Case::new(points.clone(), domain, 0.2);
        let pairs = case.check()?;
        Case::<f32, 3>::new(scaled(&points, 1.0, 0.0), domain, 0.2).check()?;
        case.radius = Radius::ForEach(vec![0.1; points.len()], Rule::Sum);
        assert_eq!(case.check()?, pairs);
    }
    Ok(())
}

#[test]
fn empty_input_gives_an_empty_list() -> Result<()> {
    for domain in [Domain::open(), Domain::periodic([1.0; 3])?] {
        let mut case = Case::<f32, 3>::new(Vec::new(), domain, 0.5);
        case.form = Form { sorted: true, shifts: true, distances: true, ..Form::default() };
        assert_eq!(case.check()?, 0);
        case.targets = Of::Points { positions: vec![[0.0; 3]; 3], radii: Vec::new(), systems: Vec::new() };
        assert_eq!(case.check()?, 0);
        (case.targets, case.systems, case.domains) = (Of::All, Some(Vec::new()), Vec::new());
        assert_eq!(case.check()?, 0);
    }
    Ok(())
}

#[test]
fn a_radius_of_zero_finds_nothing_even_in_a_pile() -> Result<()> {
    let mut case = Case::new(vec![[1.0_f32; 3]; 70], Domain::open(), 0.0);
    case.form.with_self = true;
    assert_eq!(case.check()?, 0);
    case.radius = Radius::ForAll(f64::MIN_POSITIVE);
    assert_eq!(case.check()?, 70 * 70);
    Ok(())
}

#[test]
fn any_scale_gives_the_formulas_pairs() -> Result<()> {
    let points = testkit::uniform(120, 2);
    for factor in [1e-44, 1e-38, 1e-25, 1e25, 1e37, 4e37] {
        let mut case = Case::<f32, 3>::new(scaled(&points, factor, -factor / 2.0), Domain::open(), 0.3 * factor);
        assert!(case.check()? > 0);
        case.domains = vec![Domain::periodic([factor; 3])?];
        assert!(case.check()? > 0);
        case.radius =
            Radius::ForEach(points.iter().map(|point| (0.4 * point[0] * factor) as f32).collect(), Rule::Mean);
        assert!(case.check()? > 0);
    }
    for factor in [1e-152, 1e-100, 1e100, 1e153] {
        let mut case = Case::<f64, 3>::new(scaled(&points, factor, -factor / 2.0), Domain::open(), 0.3 * factor);
        case.check()?;
        case.radius = Radius::ForEach(points.iter().map(|point| point[0] * factor).collect(), Rule::Sum);
        case.check()?;
    }
    assert_eq!(Case::<f32, 3>::new(scaled(&points, 6e38, -3e38), Domain::open(), 1e300).check()?, 120 * 119);
    Ok(())
}

/// The large radius sets a group's scale, at which the squares of the other lengths underflow in float32.
#[test]
fn tiny_radii_keep_their_pairs_beside_one_that_is_vastly_larger() -> Result<()> {
    let points = testkit::uniform(100, 12);
    for exponent in -76..-68 {
        let factor = 2.0_f64.powi(exponent);
        let mut case = Case::<f32, 3>::new(scaled(&points, factor, 0.0), Domain::open(), 0.0);
        let mut radii = vec![(0.3 * factor) as f32; 100];
        radii[0] = 1.0;
        for rule in [Rule::Target, Rule::Source] {
            case.radius = Radius::ForEach(radii.clone(), rule);
            case.check()?;
        }
    }
    Ok(())
}

#[test]
fn far_outliers_change_no_other_pair_and_cost_little() -> Result<()> {
    let bulk = Case::<f64, 3>::new(testkit::uniform(3000, 3), Domain::open(), 0.08);
    let (pairs, plain) = (bulk.check_on(&[], &[])?, stats(&bulk)?);
    for domain in [Domain::open(), Domain::new([[2.0, 0.0, 0.0], [1.0, 2.0, 0.0], [0.0; 3]], [true, true, false])?] {
        let mut case = Case { domains: vec![domain], ..bulk.clone() };
        case.positions.extend([[0.5, 0.5, 1e12], [0.5, 0.55, 1e12], [0.0, 0.0, -1e300]]);
        assert_eq!(case.check_on(&testkit::devices(), &[Method::Tree])?, pairs + 2);
        for (with, without) in stats(&case)?.iter().zip(&plain) {
            assert!(with.mean_candidates < 2.0 * without.mean_candidates, "{with:?} against {without:?}");
        }
    }
    Ok(())
}

/// Clumps of 20 leave a jump in most groups, and clumps of 5 more jumps than a group is cut at.
#[test]
fn groups_that_straddle_far_clumps_keep_their_pairs() -> Result<()> {
    for size in [20, 5] {
        let near = testkit::uniform::<f64, 3>(200, 15).into_iter().enumerate();
        let points = near.map(|(k, point)| point.map(|x| x + 1e10 * (k / size) as f64)).collect();
        assert!(Case::new(points, Domain::open(), 0.6).check()? > 100);
    }
    Ok(())
}

#[test]
fn positions_far_outside_the_cell_keep_their_shifts() -> Result<()> {
    let mut rng = testkit::Rng::new(4);
    let unwrap = |x: f64| x + (rng.below(2_000_000) as f64 - 1e6) * 100.0;
    let flat: Vec<f64> = testkit::uniform::<f64, 3>(100, 4).as_flattened().iter().copied().map(unwrap).collect();
    let domain = Domain::new([[1.0, 0.0, 0.0], [0.3, 1.1, 0.0], [0.1, -0.2, 0.9]], [true; 3])?;
    assert!(Case::<f64, 3>::new(flat.as_chunks().0.to_vec(), domain, 0.3).check()? > 500);
    assert!(Case::<f32, 3>::new(scaled(flat.as_chunks().0, 1e-3, 0.0), domain, 0.3).check()? > 500);
    Ok(())
}

#[test]
fn a_clump_on_the_corner_of_a_huge_box_meets_itself() -> Result<()> {
    let points = scaled::<f32>(&testkit::uniform(200, 6), 8.0, -4.0);
    let open = Case::new(points.clone(), Domain::open(), 1.5).check()?;
    for side in [1e5, 1e9] {
        assert_eq!(Case::new(points.clone(), Domain::periodic([side; 3])?, 1.5).check()?, open);
    }
    Ok(())
}

/// More candidates than a warp keeps in shared memory, so that it searches twice; rows too long to stage or to sort
/// there.
#[test]
fn a_pile_of_identical_points_is_all_neighbors() -> Result<()> {
    let mut points = vec![[0.25_f32; 3]; 1100];
    points.extend(testkit::uniform::<f32, 3>(100, 7));
    let mut case = Case::new(points, Domain::periodic([1.0; 3])?, 0.125);
    case.targets = Of::Range(1060..1130);
    assert!(case.check()? > 40 * 1099);
    case.form.sorted = true;
    case.check()?;
    (case.targets, case.form) = (Of::All, Form { half: true, ..Form::default() });
    assert!(case.check_on(&testkit::devices(), &[Method::Tree])? > 1100 * 1099 / 2);
    Ok(())
}

/// So many images that the group is split between warps, and a CPU thread's candidates spill.
#[test]
fn a_row_may_have_more_than_65535_neighbors() -> Result<()> {
    assert_eq!(Case { targets: Of::Range(0..2), ..body_centered(4)? }.check()?, 2 * 70_048);
    let mut case = body_centered(2)?;
    case.form = Form { half: true, counts_only: true, stats: true, ..Form::default() };
    assert_eq!(case.check_on(&testkit::devices(), &[Method::BruteForce])?, 16 * 70_048 / 2);
    Ok(())
}

#[test]
fn a_gpu_leaves_a_small_system_with_very_long_rows_to_the_tree() -> Result<()> {
    let form = Form { counts_only: true, stats: true, ..Form::default() };
    let case = Case { radius: Radius::ForAll(33.0), targets: Of::Range(0..1), form, ..body_centered(2)? };
    let pairs = case.check_on(&[], &[])?;
    for device in testkit::gpus() {
        let mut list = NeighborList::new(&device);
        case.search(&device, Method::Auto)?.run(&case.query(), &mut list)?;
        assert_eq!((list.pairs(), list.stats().unwrap().method), (pairs, Method::Tree), "on {device}");
    }
    Ok(())
}

/// So many particles in reach that the group is split between warps, here by particle rather than by image.
#[test]
fn a_few_targets_may_reach_every_particle() -> Result<()> {
    let mut case = Case::<f32, 3>::new(testkit::uniform(40_000, 8), Domain::open(), 0.0);
    let mut radii = vec![0.02; 40_000];
    (radii[5], radii[31_000]) = (2.0, 0.7);
    (case.radius, case.targets) = (Radius::ForEach(radii, Rule::Max), Of::Indices(vec![31_000, 4, 5, 6]));
    assert!(case.check()? > 50_000);
    // With more than a few, the group stays together.
    let mut wide = Case::<f32, 3>::new(case.positions.clone(), Domain::periodic([4.0; 3])?, 1.5);
    wide.targets = Of::Range(0..6);
    assert!(wide.check_on(&testkit::devices(), &[Method::Tree])? > 200_000);
    case.form = Form { counts_only: true, stats: true, ..Form::default() };
    case.check()?;
    Ok(())
}

#[test]
fn a_huge_radius_costs_the_other_targets_little() -> Result<()> {
    let mut case = Case::<f32, 3>::new(testkit::uniform(6000, 9), Domain::open(), 0.06);
    let plain = stats(&case)?;
    let mut radii = vec![0.06; 6000];
    radii[77] = 6e4;
    case.radius = Radius::ForEach(radii, Rule::Max);
    for (with, without) in stats(&case)?.iter().zip(&plain) {
        assert_eq!((with.max_neighbors, with.max_candidates), (5999, 6000));
        assert!(with.mean_candidates < 1.5 * without.mean_candidates, "{with:?} against {without:?}");
    }
    Ok(())
}

/// A group in the halo has the core within its box, and stops trusting the box.
#[test]
fn a_sparse_halo_does_not_test_a_dense_core() -> Result<()> {
    let mut points = scaled::<f32>(&testkit::uniform(20_000, 10), 0.01, 0.4);
    points
        .extend(testkit::uniform::<f32, 3>(64, 11).into_iter().filter(|point| (point[0] - 0.4).abs() > 0.125).take(32));
    let mut case = Case::new(points, Domain::open(), 0.1);
    case.targets = Of::Range(20_000..20_032);
    case.check()?;
    for stats in stats(&case)? {
        assert!(stats.max_neighbors < 10 && stats.max_candidates < 8000, "{stats:?}");
    }
    Ok(())
}

#[test]
fn a_batch_may_mix_empty_tiny_and_large_systems() -> Result<()> {
    let mut rng = testkit::Rng::new(12);
    let mut systems: Vec<u32> =
        (0..90).flat_map(|system| vec![system; if system == 40 { 1200 } else { system as usize % 4 }]).collect();
    rng.shuffle(&mut systems);
    let mut case = Case::<f32, 3>::new(testkit::uniform(systems.len(), 13), Domain::open(), 0.15);
    case.domains =
        (0..100).map(|system| crate::common::random::domain(&mut rng, if system == 40 { 1.0 } else { 0.14 })).collect();
    case.systems = Some(systems);
    assert!(case.check_on(&testkit::devices(), &[Method::Auto, Method::Tree, Method::BruteForce])? > 15_000);
    Ok(())
}

#[test]
fn a_huge_radius_in_one_system_leaves_the_cells_of_others_alone() -> Result<()> {
    let mut case = Case::<f32, 3>::new(testkit::uniform(6, 14), Domain::open(), 0.0);
    (case.domains, case.systems) = (vec![Domain::open(), Domain::periodic([1.0; 3])?], Some(vec![0, 1, 0, 1, 0, 1]));
    case.radius = Radius::ForEach(vec![1e9, 0.6, 0.0, 0.6, -0.0, 0.6], Rule::Max);
    assert!(case.check()? >= 4);
    Ok(())
}
