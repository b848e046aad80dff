//! Each distribution of masses has the feature that makes it hard.

use nearkin_testkit::{Distribution, Particles};

const COUNT: usize = 20_000;

fn particles(distribution: Distribution) -> Particles<f64> {
    distribution.generate(COUNT, 1)
}

fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1]).hypot(a[2] - b[2])
}

fn share_within(particles: &Particles<f64>, center: [f64; 3], radius: f64) -> f64 {
    particles.positions.iter().filter(|&&position| distance(position, center) < radius).count() as f64 / COUNT as f64
}

#[test]
fn every_count_gives_finite_particles_that_depend_on_the_seed_alone() {
    for distribution in Distribution::ALL {
        for count in [0, 1, 2, 21, 1000] {
            let made = distribution.generate::<f32>(count, 7);
            assert_eq!((made.positions.len(), made.masses.len()), (count, count));
            assert!(made.positions.as_flattened().iter().chain(&made.masses).all(|value| value.is_finite()));
            assert_eq!(made, distribution.generate(count, 7));
        }
        assert_ne!(distribution.generate::<f32>(10, 7), distribution.generate(10, 8));
    }
}

#[test]
fn masses_sum_to_one_unless_they_are_the_point() {
    for distribution in Distribution::ALL {
        let is_unit = (particles(distribution).masses.iter().sum::<f64>() - 1.0).abs() < 1e-9;
        assert_eq!(is_unit, ![Distribution::WideMasses, Distribution::SiCluster].contains(&distribution));
    }
}

#[test]
fn the_disc_is_thin_around_a_heavy_center() {
    let Particles { positions, masses, .. } = particles(Distribution::Disc);
    assert!(positions.iter().zip(&masses).any(|body| body == (&[0.0; 3], &0.9)));
    let mean = |value: fn(&[f64; 3]) -> f64| positions.iter().map(value).sum::<f64>() / COUNT as f64;
    assert!((mean(|[x, y, _]| x.hypot(*y)) - 2.0).abs() < 0.05);
    assert!((mean(|[_, _, z]| z.abs()) / 0.01 - 2_f64.ln()).abs() < 0.02);
}

#[test]
fn two_clusters_share_the_particles() {
    let clusters = particles(Distribution::TwoClusters);
    for (center, radius) in [([-300.0, 100.0, 50.0], 100.0), ([700.0, -200.0, 400.0], 20.0)] {
        assert!((share_within(&clusters, center, radius) - 0.5).abs() < 0.02);
    }
}

#[test]
fn the_shell_holds_only_tracers() {
    let Particles { positions, masses, .. } = particles(Distribution::Shell);
    assert_eq!(masses.iter().filter(|&&mass| mass == 0.0).count(), COUNT / 20);
    assert!(
        positions.iter().zip(masses).all(|(&position, mass)| (distance(position, [0.0; 3]) < 1.0) == (mass == 0.0))
    );
}

#[test]
fn wide_masses_fill_twelve_decades() {
    let mut decades = [0; 12];
    particles(Distribution::WideMasses).masses.iter().for_each(|mass| decades[-mass.log10() as usize] += 1);
    assert!(decades.iter().all(|&count| count > COUNT / 14), "{decades:?}");
}

#[test]
fn the_si_cluster_is_a_parsec_wide_and_far_from_the_origin() {
    const PARSEC: f64 = 3.085_677_581e16;
    let center = [700.0, -400.0, 150.0].map(|parsecs| parsecs * PARSEC);
    assert!((share_within(&particles(Distribution::SiCluster), center, PARSEC) - 0.125_f64.sqrt()).abs() < 0.02);
}
