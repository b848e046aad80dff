//! The mesh against a plain sum over waves, and the split against itself.

#[macro_use]
extern crate nearkin_testkit;

use std::f64::consts::PI;

use nearkin_mesh::oracle::smooth_sum;
use nearkin_mesh::{
    Buffer, Cause, Cell, Device, Domain, Entries, Mesh, Part, Points, Real, Result, Shape, Split, VIRIAL_AXES,
};
use nearkin_testkit::{self as testkit, Rng};

nearkin_testkit::main!();

/// The sum at each position, in their order.
fn on_mesh<T: Real>(
    device: &Device,
    (cell, shape): (&Cell, Shape),
    (split, order): (&Split, usize),
    (positions, weights): (&[[f64; 3]], &[f64]),
) -> Result<Vec<[f64; 4]>> {
    let (mut points, mut mesh, mut fields) = (Points::<T>::new(device), Mesh::new(device), Buffer::new(device));
    let entries = Entries::new(positions).weights(weights, 1.0);
    let mut gathered = |points: &Points<T>, mesh: &Mesh<T>| -> Result<Vec<[f64; 4]>> {
        mesh.gather(points, None, &mut fields)?;
        let mut sums = vec![[0.0; 4]; positions.len()];
        for (entry, field) in points.order().to_vec()?.into_iter().zip(fields.to_vec()?) {
            sums[entry as usize] = field.map(Into::into);
        }
        Ok(sums)
    };
    points.sort(cell, shape, entries)?;
    mesh.solve(&mut points, weights.iter().sum(), split, order)?;
    let sums = gathered(&points, &mesh)?;

    // The other ways to the same sum.
    points.arrange(cell, shape, entries, order)?;
    mesh.solve(&mut points, weights.iter().sum(), &Split::new(0.5 * split.cutoff(), 9.0)?, order)?;
    mesh.solve_again(Part::Sum, &mut points, split)?;
    let difference = error(&gathered(&points, &mesh)?, &sums);
    assert!(difference < 100.0 * T::epsilon().into(), "{difference:e} on {device}");
    Ok(sums)
}

/// The largest difference, over the largest value.
fn error(got: &[[f64; 4]], right: &[[f64; 4]]) -> f64 {
    let (got, right) = (got.as_flattened(), right.as_flattened());
    assert!(got.iter().all(|value| value.is_finite()));
    let largest = got.iter().zip(right).map(|(got, right)| (got - right).abs()).fold(0.0, f64::max);
    largest / right.iter().fold(0.0, |most: f64, value| most.max(value.abs()))
}

#[test]
fn charges_in_a_skewed_cell_match_the_sum_over_waves() -> Result<()> {
    // It is left-handed and unreduced, and its sides have every radix.
    let cell = Cell::new(&Domain::new([[0.1, 1.0, 0.0], [1.3, 2.2, 0.1], [0.3, -0.2, 4.7]], [true; 3])?, 2.0)?;
    let (shape, split) = (Shape::with_spacing(&cell, 0.086)?, Split::new(0.95, 18.0)?);
    assert_eq!(shape.sides(), [24, 32, 120]);
    let mut rng = Rng::new(1);
    let positions: Vec<_> = (0..30).map(|_| [(); 3].map(|()| 20.0 * rng.uniform() - 10.0)).collect();
    let weights: Vec<_> = positions.iter().map(|_| rng.uniform() - 0.3).collect();
    let right = smooth_sum((&cell, &split), (&positions, &weights), &positions, [8, 9, 36]);
    for device in testkit::devices() {
        let single = on_mesh::<f32>(&device, (&cell, shape), (&split, 6), (&positions, &weights))?;
        let double = on_mesh::<f64>(&device, (&cell, shape), (&split, 10), (&positions, &weights))?;
        let errors = [error(&single, &right), error(&double, &right)];
        assert!(errors[0] < 1e-4 && errors[1] < 1e-6, "{errors:?} on {device}");
    }
    Ok(())
}

#[test]
fn the_virial_is_the_slope_of_the_energy_under_a_strain_and_the_points_shares_add_up_to_it() -> Result<()> {
    let (split, mut rng) = (Split::new(0.45, 14.0)?, Rng::new(3));
    let positions: Vec<_> = (0..10).map(|_| [(); 3].map(|()| rng.uniform())).collect();
    let weights: Vec<_> = positions.iter().map(|_| rng.uniform() - 0.5).collect();
    let vectors = [[1.0, 0.0, 0.0], [0.3, 1.1, 0.0], [-0.2, 0.1, 0.9]];
    let energy_under = |[a, b]: [usize; 2], strain: f64| -> Result<f64> {
        let strained = |v: [f64; 3]| std::array::from_fn(|k| v[k] + if k == a { strain * v[b] } else { 0.0 });
        let cell = Cell::new(&Domain::new(vectors.map(strained), [true; 3])?, 1.0)?;
        let positions = Vec::from_iter(positions.iter().copied().map(strained));
        let sums = smooth_sum((&cell, &split), (&positions, &weights), &positions, [8; 3]);
        Ok(sums.iter().zip(&weights).map(|(sum, weight)| 0.5 * weight * sum[3]).sum())
    };
    let cell = Cell::new(&Domain::new(vectors, [true; 3])?, 1.0)?;
    for device in testkit::devices() {
        let (mut points, mut mesh, mut fields) =
            (Points::<f64>::new(&device), Mesh::new(&device), Buffer::new(&device));
        points.sort(
            &cell,
            Shape::with_spacing(&cell, 0.04)?,
            Entries::new(&positions[..]).weights(&weights[..], 1.0),
        )?;
        mesh.solve_for(Part::SumAndTotals, &mut points, &split, 8)?;
        let [energy, virial @ ..] = mesh.totals()?;
        assert!((energy - energy_under([0, 0], 0.0)?).abs() < 1e-5, "on {device}");
        for (entry, axes) in VIRIAL_AXES.into_iter().enumerate() {
            let slope = (energy_under(axes, 1e-5)? - energy_under(axes, -1e-5)?) / 2e-5;
            assert!((virial[entry] + slope).abs() < 1e-4, "{virial:?} against {slope} on {device}");
        }
        mesh.solve_for(Part::Virial(3), &mut points, &split, 8)?;
        mesh.gather(&points, None, &mut fields)?;
        let both = points.order().to_vec()?.into_iter().zip(fields.to_vec()?);
        let shares: f64 = both.map(|(entry, field)| 0.5 * weights[entry as usize] * field[3]).sum();
        assert!((shares - virial[3]).abs() < 1e-9, "on {device}");
    }
    Ok(())
}

#[test]
fn a_dense_clump_on_a_corner_gives_the_same_bits_twice() -> Result<()> {
    let (cell, split) = (Cell::new(&Domain::periodic([1.0; 3])?, 1.0)?, Split::new(0.4, 12.0)?);
    let mut rng = Rng::new(2);
    let positions: Vec<_> = (0..6000).map(|_| [(); 3].map(|()| 0.02 * rng.normal() + 0.03)).collect();
    let entries = (&positions[..], &vec![1.0; positions.len()][..]);
    let right = smooth_sum((&cell, &split), entries, &positions[..20], [6; 3]);
    for device in testkit::devices() {
        let run = || on_mesh::<f32>(&device, (&cell, Shape::SMALLEST), (&split, 6), entries);
        let first = run()?;
        assert!(error(&first[..20], &right) < 3e-4, "{} on {device}", error(&first[..20], &right));
        assert_eq!(first, run()?, "on {device}");
    }
    Ok(())
}

#[test]
fn a_screen_meets_newton_at_the_cutoff_and_each_row_is_the_slope_of_the_last() -> Result<()> {
    for shape in [8.0, 20.0, 40.0] {
        let split = Split::new(1.0, shape)?;
        let screen = split.screen(0.0);
        let row =
            |n: usize, r: f64| screen.rows[n].iter().rev().fold(0.0, |sum, term| sum * (2.0 * r * r - 1.0) + term);
        assert!((row(0, 1.0) - 1.0).abs() < 1e-12 && (row(1, 1.0) + 1.0).abs() < 1e-11, "at {shape}");
        assert!((row(0, 0.0) - split.at_zero()).abs() < 1e-12);
        for n in 0..6 {
            let slope = (row(n, 0.4 + 1e-5) - row(n, 0.4 - 1e-5)) / 2e-5 / 0.4;
            assert!((slope / row(n + 1, 0.4) - 1.0).abs() < 1e-6, "row {n} at {shape}");
        }
        let coarse = split.screen(1e-4);
        assert!(coarse.core2 > 0.01, "at {shape}");
        for (n, r2) in (0..2).flat_map(|n| (1..=20).map(move |k| (n, coarse.core2 * f64::from(k) / 20.0))) {
            let [a, b, c] = coarse.core[n];
            assert!((a + r2 * (b + r2 * c) - row(n, r2.sqrt())).abs() * r2.sqrt().powi(2 * n as i32 + 1) < 1e-4);
        }
        let shells =
            (0..10_000).map(|k| (f64::from(k) + 0.5) / 1e4).map(|r| 4.0 * PI * r * r * (1.0 / r - row(0, r)) / 1e4);
        assert!((shells.sum::<f64>() / split.rest_integral() - 1.0).abs() < 1e-6);
    }
    Ok(())
}

#[test]
fn bad_settings_are_refused() -> Result<()> {
    let cause = |error: nearkin_mesh::Error| error.cause();
    let slab = Domain::new([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0; 3]], [true, true, false])?;
    assert_eq!(Cell::new(&slab, 1.0).map_err(cause), Err(Some(Cause::Conflict)));
    let (cell, device) = (Cell::new(&Domain::periodic([1.0; 3])?, 1.0)?, Device::cpu());
    for spacing in [1e-4, 0.0, -1.0, f64::NAN] {
        assert_eq!(Shape::with_spacing(&cell, spacing).map_err(cause), Err(Some(Cause::OverLimit)));
    }
    assert!(Split::new(0.0, 10.0).is_err() && Split::new(1.0, f64::NAN).is_err());

    let (mut points, mut mesh) = (Points::<f32>::new(&device), Mesh::new(&device));
    let uneven = Entries::new(&[[0.0_f32; 3]]).weights(&[1.0, 2.0], 1.0);
    assert_eq!(points.sort(&cell, Shape::SMALLEST, uneven).map_err(cause), Err(Some(Cause::WrongLength)));
    assert_eq!(mesh.solve(&mut points, 0.0, &Split::new(0.3, 9.0)?, 5).map_err(cause), Err(Some(Cause::OutOfRange)));
    assert_eq!(mesh.gather(&points, None, &mut Buffer::new(&device)).map_err(cause), Err(Some(Cause::NotReady)));
    Ok(())
}
