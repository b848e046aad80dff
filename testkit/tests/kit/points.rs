//! The generators keep their values, and have the distributions that they promise.

use std::collections::HashMap;
use std::fmt::Write;

use nearkin_testkit::{Rng, Shape, clumps, duplicates, flat, lattice, plummer, proptest_config, uniform};
use proptest::prelude::{any, prop_assert, prop_assert_eq, proptest};

fn fraction<T>(items: &[T], counts: impl Fn(&T) -> bool) -> f64 {
    items.iter().filter(|item| counts(item)).count() as f64 / items.len() as f64
}

#[test]
fn values_never_change() {
    let mut rng = Rng::new(1);
    let mut order = [0, 1, 2, 3, 4, 5];
    rng.shuffle(&mut order);
    let mut text = format!("Rng {order:?} {} {} {} {}\n", rng.next_u64(), rng.uniform(), rng.below(1000), rng.normal());
    for shape in Shape::ALL {
        let points = shape.generate::<f64, 3>(1000, 1);
        let checksum = points.as_flattened().iter().fold(0_u64, |sum, x| sum.rotate_left(7).wrapping_add(x.to_bits()));
        writeln!(text, "{shape:?} {checksum:016x}\n  {:?}", points[999]).unwrap();
        writeln!(text, "  {:?}", shape.generate::<f32, 2>(100, 2)[99]).unwrap();
    }
    // Inline, so that a test binary needs no source tree.
    insta::assert_snapshot!(text, @"
    Rng [2, 0, 1, 4, 5, 3] 14072917602864530048 0.877348686764173 523 -0.6643745494506655
    Uniform c450291becb098c6
      [0.11044694637385855, 0.6533816309047193, 0.2731939749386756]
      [0.7697897, 0.8788653]
    Lattice 6fa838ee66755220
      [0.5625, 0.5625, 0.5625]
      [0.5625, 0.5625]
    Plummer d519338989269ac8
      [0.10399112198428855, 1.7447165752826, -0.655313782479239]
      [0.23722772, -0.848726]
    Clumps 5330fb0b94d244f3
      [0.6408312199967487, 0.2337166281404414, 0.17521118189604948]
      [0.97095984, 0.15000534]
    Flat 91aa75c141763078
      [0.18086814261957618, 0.16310640552512357, 0.5]
      [0.5459759, 0.5]
    Duplicates 8de142c8a2b35d68
      [0.7090016605462691, 0.8235807607420532, 0.36259973291454695]
      [0.96942264, 0.23919532]
    ");
}

#[test]
fn uniform_and_flat_points_fill_the_unit_cube() {
    let points = uniform::<f32, 3>(100_000, 3);
    assert!(points.as_flattened().iter().all(|x| (0.0..1.0).contains(x)));
    assert!((fraction(&points, |point| point.iter().all(|&x| x < 0.5)) - 0.125).abs() < 0.005);
    let points = flat::<f32, 3>(100_000, 3);
    assert!(points.iter().all(|point| point[2] == 0.5));
    assert!((fraction(&points, |point| point[0] < 0.5 && point[1] < 0.5) - 0.25).abs() < 0.005);
}

#[test]
fn a_lattice_holds_exact_multiples() {
    assert_eq!(lattice::<f32, 2>(2, 0.5), [[0.0, 0.0], [0.5, 0.0], [0.0, 0.5], [0.5, 0.5]]);
    assert_eq!(lattice::<f64, 3>(11, 0.1).last(), Some(&[1.0; 3]));
}

#[test]
fn a_plummer_sphere_has_its_mass_profile() {
    let points = plummer::<f64, 3>(200_000, 4);
    for radius in [0.3_f64, 1.0, 3.0, 20.0] {
        let inside = fraction(&points, |[x, y, z]| x * x + y * y + z * z < radius * radius);
        assert!((inside - (radius / radius.hypot(1.0)).powi(3)).abs() < 0.004, "{inside} within {radius}");
    }
    assert!(points.iter().all(|[x, y, z]| x * x + y * y + z * z < 1e4));
}

#[test]
fn a_clump_is_gaussian() {
    let points = clumps::<f64, 1>(100_000, 1, 0.25, 5);
    let center = points.as_flattened().iter().sum::<f64>() / 1e5;
    for (widths, expected) in [(1.0, 0.6827), (2.0, 0.9545)] {
        assert!((fraction(&points, |[x]| (x - center).abs() < widths * 0.25) - expected).abs() < 0.005);
    }
}

#[test]
fn duplicates_come_in_even_piles() {
    let mut piles = HashMap::new();
    for point in duplicates::<f32, 2>(1000, 7, 6) {
        *piles.entry(point.map(f32::to_bits)).or_insert(0) += 1;
    }
    assert!(piles.len() == 7 && piles.values().all(|size| [142, 143].contains(size)), "{piles:?}");
}

proptest! {
    #![proptest_config(proptest_config(64))]

    #[test]
    fn every_shape_gives_the_count_asked_for(n in 0_usize..70, seed in any::<u64>()) {
        for shape in Shape::ALL {
            prop_assert_eq!(shape.generate::<f32, 1>(n, seed).len(), n);
            let points = shape.generate::<f64, 3>(n, seed);
            prop_assert!(points.len() == n && points.as_flattened().iter().all(|x| x.is_finite()));
        }
    }
}
