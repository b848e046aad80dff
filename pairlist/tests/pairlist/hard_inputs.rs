//! Inputs at the edges: of the counts, the cell, the cutoff and the range of floats.

use std::collections::{BTreeMap, BTreeSet};

use nearkin_pairlist::inspect::contents;
use nearkin_pairlist::oracle::{self, System};
use nearkin_pairlist::{Domain, Real, Result, Schedule, pairs};
use nearkin_testkit::{self as testkit, Rng, devices};

use crate::common::{Case, Found, random, scaled};

fn with_exclusions<T: Real>(mut case: Case<T>, seed: u64) -> Case<T> {
    random::exclude(&mut Rng::new(seed), &mut case);
    case
}

#[test]
fn counts_around_a_quad_a_cluster_and_a_super_cluster_match_the_oracle() -> Result<()> {
    for count in [0, 1, 2, 3, 4, 5, 7, 8, 9, 63, 64, 65, 127, 128, 129] {
        let (points, seed) = (testkit::uniform(count, count as u64), count as u64);
        let periodic =
            with_exclusions(Case::<f32>::new(scaled(&points, 1.0, 0.0), Domain::periodic([1.0; 3])?, 0.45), seed);
        periodic.check_with_rolling(&devices(), 2)?;
        assert_eq!(Case::new(points, Domain::open(), 2.0).check()?, (count * count.saturating_sub(1) / 2) as u64);
    }
    Ok(())
}

#[test]
fn thousands_of_atoms_under_a_deep_tree_match_the_oracle() -> Result<()> {
    // 64 super-clusters would just fill two levels under the root.
    let domain = Domain::new([[1.0, 0.0, 0.0], [0.25, 1.0, 0.0], [-0.25, 0.5, 1.0]], [true; 3])?;
    let mut case = Case::<f32>::new(testkit::uniform(64 * 64 + 37, 1), domain, 0.06);
    case.exclusions =
        (0..300).filter_map(|i| oracle::row(&case.system(), 13 * i).pop()).map(|pair| pair.atoms).collect();
    assert!(case.check()? > 7000);
    Ok(())
}

#[test]
fn a_long_entry_is_split() -> Result<()> {
    // The first super-cluster has more quads within the outer radius than an entry holds.
    let case =
        with_exclusions(Case { outer: 2.0, ..Case::<f32>::new(testkit::uniform(530, 2), Domain::open(), 0.3) }, 2);
    let within_outer = oracle::pairs(&System { cutoff: case.outer, ..case.system() });
    for device in devices() {
        let mut quads = BTreeMap::<_, BTreeSet<_>>::new();
        for tile in
            contents(&mut case.checked_list(&device, &within_outer)?)?.tiles.iter().filter(|tile| tile.cluster < 8)
        {
            quads.entry(tile.entry).or_default().insert(tile.quad);
        }
        assert!(quads.len() > 1 && quads.values().all(|quads| quads.len() <= 128), "on {device}");
    }
    Ok(())
}

#[test]
fn a_pair_at_the_cutoff_is_left_out() -> Result<()> {
    let lattice = |cutoff| Case::<f32>::new(testkit::lattice(5, 1.0), Domain::periodic([5.0; 3]).unwrap(), cutoff);
    assert_eq!(lattice(1.0).check()?, 0);
    assert_eq!(lattice(1_f64.next_up()).check()?, 125 * 3);
    assert_eq!(lattice(2_f64.sqrt()).check()?, 125 * 3);
    assert_eq!(lattice(2_f64.sqrt().next_up()).check()?, 125 * 9);
    Ok(())
}

fn check_lattice<T: Real>(side: usize, spacing: f64, squared_steps: f64) -> Result<u64> {
    let (domain, cutoff) = (Domain::periodic([side as f64 * spacing; 3])?, spacing * squared_steps.sqrt());
    let case = Case { inner: cutoff, outer: cutoff, ..Case::<T>::new(testkit::lattice(side, spacing), domain, cutoff) };
    with_exclusions(case, side as u64).check()
}

#[test]
fn lattices_whose_distances_round_to_either_side_of_all_three_radii_match_the_oracle() -> Result<()> {
    for (side, spacing, squared_steps) in
        [(1, 0.1, 4.0), (2, 0.3, 5.0), (5, 0.1, 2.0), (6, 3.405, 3.0), (5, 1.7e-10, 4.0)]
    {
        assert!(check_lattice::<f32>(side, spacing, squared_steps)? > 0);
        assert!(check_lattice::<f64>(side, spacing, squared_steps)? > 0);
    }
    Ok(())
}

#[test]
fn ties_are_decided_exactly_where_wrapping_rounds_the_positions() -> Result<()> {
    // The lattice is exact as given. It lies across a face of a large cell, whose side rounds either way in float32.
    let sides = [1.0, 3.0].map(|halves| 1000.0 + halves / 32_768.0);
    for (side, cutoff) in sides.into_iter().flat_map(|side| [(side, 0.5), (side, 0.5_f64.next_up())]) {
        let positions = scaled::<f32>(&testkit::lattice(4, 0.25), 1.0, (8.0 * 2.5 * side - 3.0_f64).round() / 8.0);
        let case = Case { inner: cutoff, outer: cutoff, ..Case::new(positions, Domain::periodic([side; 3])?, cutoff) };
        let exclusions = (0..60).step_by(3).map(|i| [i, i + 2]).collect();
        assert_eq!(Case { exclusions, ..case }.check()?, if cutoff == 0.5 { 468 } else { 468 + 96 });
    }
    Ok(())
}

#[test]
fn each_image_in_a_cell_far_below_the_cutoff_is_its_own_pair() -> Result<()> {
    // A ball of radius 3 has 93 lattice points strictly inside.
    assert_eq!(Case::new(vec![[0.25_f32; 3]], Domain::periodic([1.0; 3])?, 3.0).check()?, 92 / 2);
    let skewed = Domain::new([[1.0, 0.0, 0.0], [7.3, 0.9, 0.0], [-4.1, 2.5, -1.1]], [true; 3])?;
    assert!(with_exclusions(Case::<f64>::new(testkit::uniform(11, 3), skewed, 1.75), 3).check()? > 1000);
    let needle = Domain::periodic([0.05, 4.0, 4.0])?;
    assert!(
        with_exclusions(Case::<f32>::new(scaled(&testkit::uniform(70, 4), 4.0, 0.0), needle, 0.5), 4).check()? > 1000
    );
    Ok(())
}

#[test]
fn of_two_equally_near_images_the_one_with_the_least_shift_is_excluded() -> Result<()> {
    let plain = Case::<f32>::new(vec![[0.0; 3], [0.5, 0.0, 0.0]], Domain::periodic([1.0; 3])?, 0.75);
    let case = Case { exclusions: vec![[1, 0]], ..plain };
    let expected = Found { live: vec![([0, 1], [0, 0, 0])], excluded: vec![([0, 1], [-1, 0, 0])] };
    for device in devices() {
        for x in [0.49, 0.5, 0.51] {
            let mut list = Case { positions: vec![[0.0; 3], [x, 0.0, 0.0]], ..case.clone() }
                .list(&device, Schedule::automatic())?;
            list.update(&case.positions)?;
            assert_eq!(Found::exported(&mut list)?, expected, "from {x} on {device}");
        }
    }
    Ok(())
}

#[test]
fn an_atom_may_be_excluded_from_all_others() -> Result<()> {
    let mut case = Case::<f32>::new(testkit::uniform(200, 5), Domain::open(), 0.6);
    case.exclusions = (0..200).flat_map(|j| [[17, j], [j, 199]]).collect();
    assert!(case.expected().excluded.len() > 100 && case.check()? > 5000);
    case.positions.truncate(70);
    case.exclusions = (0..70 * 70).map(|k| [k / 70, k % 70]).collect();
    assert!(case.expected().live.is_empty() && case.check()? > 500);
    Ok(())
}

#[test]
fn a_droplet_on_the_corner_of_a_huge_box_matches_the_oracle() -> Result<()> {
    let points = scaled::<f32>(&testkit::uniform(200, 6), 8.0, -4.0);
    for side in [30.0, 1e5, 1e9] {
        assert!(with_exclusions(Case::new(points.clone(), Domain::periodic([side; 3])?, 1.5), 6).check()? > 300);
    }
    // Where wrapping cuts it, its parts are a cell apart.
    let on_the_cut = scaled::<f32>(&testkit::uniform(200, 6), 8.0, 5e4 - 4.0);
    assert!(with_exclusions(Case::new(on_the_cut, Domain::periodic([1e5; 3])?, 1.5), 6).check()? > 300);
    Ok(())
}

#[test]
fn a_slab_with_vapor_far_above_matches_the_oracle() -> Result<()> {
    let domain = Domain::new([[1.0, 0.0, 0.0], [0.5, 0.875, 0.0], [0.0; 3]], [true, true, false])?;
    let mut positions = testkit::flat::<f32, 3>(300, 7);
    (0..20).for_each(|k| positions[k][2] = 1.5_f32.powi(k as i32 / 2) * 100.0);
    assert!(with_exclusions(Case::new(positions, domain, 0.2), 7).check()? > 3000);
    Ok(())
}

#[test]
fn far_outliers_neither_add_nor_hide_pairs() -> Result<()> {
    fn check<T: Real>(far: T) -> Result<u64> {
        let mut positions = testkit::uniform::<T, 3>(150, 8);
        positions.extend([[far; 3], [-far, T::zero(), far], [-far; 3], [far; 3]]);
        Case::new(positions, Domain::open(), 0.25).check()
    }
    let bulk = Case::<f64>::new(testkit::uniform(150, 8), Domain::open(), 0.25).expected().count();
    assert_eq!([check(1e7_f32)?, check(f32::MAX)?, check(1e17_f64)?, check(f64::MAX)?], [bulk + 1; 4]);
    Ok(())
}

#[test]
fn positions_a_million_cells_apart_match_the_oracle() -> Result<()> {
    let domain = Domain::new([[1.0, 0.0, 0.0], [0.3, 1.1, 0.0], [0.1, -0.2, 0.9]], [true; 3])?;
    let mut case = Case::<f64>::new(testkit::uniform(150, 9), domain, 0.3);
    random::unwrap(&mut Rng::new(9), &mut case, 1_000_000);
    assert!(with_exclusions(Case::<f32>::new(scaled(&case.positions, 1.0, 0.0), domain, 0.3), 9).check()? > 1000);
    assert!(with_exclusions(case, 9).check()? > 1000);
    Ok(())
}

#[test]
fn any_unit_of_length_gives_the_same_pairs() -> Result<()> {
    fn check<T: Real>(exponent: i32) -> Result<u64> {
        let (points, unit) = (scaled::<f64>(&testkit::lattice(3, 0.25), 1.0, 0.125), 2_f64.powi(exponent));
        Case::<T>::new(scaled(&points, unit, 0.0), Domain::periodic([0.75 * unit; 3])?, 0.5 * unit).check()
    }
    for exponent in [-120, -70, -50, 63, 70, 120] {
        assert_eq!([check::<f32>(exponent)?, check::<f64>(4 * exponent)?], [27 * 13; 2], "at 2^{exponent}");
    }
    Ok(())
}

#[test]
fn coincident_atoms_are_pairs_unless_the_cutoff_is_zero() -> Result<()> {
    for domain in [Domain::open(), Domain::periodic([1.0; 3])?] {
        let pile = |cutoff| Case { exclusions: vec![[3, 140]], ..Case::new(vec![[0.5_f32; 3]; 150], domain, cutoff) };
        assert_eq!([pile(0.25).check()?, pile(1e-300).check()?, pile(0.0).check()?], [150 * 149 / 2, 150 * 149 / 2, 0]);
    }
    Ok(())
}

#[test]
fn the_largest_cutoff_has_all_pairs_in_the_one_line_call() -> Result<()> {
    let all: Vec<_> = (0..70).flat_map(|i| (i + 1..70).map(move |j| [i, j])).collect();
    for device in devices() {
        assert_eq!(pairs(&device, &testkit::plummer::<f32, 3>(70, 10), f64::MAX)?, all, "on {device}");
    }
    Ok(())
}

#[test]
fn a_distance_whose_square_is_out_of_range_is_refused() {
    for device in devices() {
        for (apart, cutoff) in [(1e200, 1e201), (1e-170, 1e-180)] {
            let error = pairs(&device, &[[0.0; 3], [apart, 0.0, 0.0]], cutoff).unwrap_err();
            assert!(error.to_string().contains("use another unit"), "{error} on {device}");
        }
    }
}
