//! Which cells make a domain, and the pair formula.

use std::array::from_fn;

use nearkin_sfc::{Domain, Real, Result};
use nearkin_testkit::{self as testkit, Rng};
use proptest::prelude::*;

use crate::lattice::{Case, KERNELS};
use crate::refusal;

const SCALES: [f64; 7] = [1e-300, 1e-150, 1e-10, 1.0, 3e16, 1e150, 1e300];

fn scaled<const D: usize>(cell: [[f64; D]; D], scale: f64) -> [[f64; D]; D] {
    cell.map(|row| row.map(|x| x * scale))
}

#[test]
fn a_singular_cell_is_refused_at_any_scale() {
    let coplanar = [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]];
    let parallel = [[0.1, 0.2, 0.3], [0.0, 0.0, 1.0], [-0.3, -0.6, -0.9]];
    for scale in SCALES {
        let messages = [
            refusal(Domain::new(scaled(coplanar, scale), [true; 3])),
            refusal(Domain::new(scaled(parallel, scale), [true; 3])),
            refusal(Domain::new(scaled(parallel, scale), [true, false, true])),
            refusal(Domain::new(scaled([[0.1, 0.7], [0.3, 2.1]], scale), [true; 2])),
        ];
        assert!(messages.iter().all(|message| message.starts_with("the cell is singular")), "{messages:?}");
    }
}

#[test]
fn left_handed_unreduced_and_thin_cells_are_kept_as_given_at_any_scale() -> Result<()> {
    let left_handed = [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]];
    let unreduced = [[1.0, 0.0, 0.0], [1000.0, 1.0, 0.0], [-70.0, 300.0, 1.0]];
    let thin = [[1e-7, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1e7]];
    for cell in SCALES.into_iter().flat_map(|scale| [left_handed, unreduced, thin].map(|cell| scaled(cell, scale))) {
        assert_eq!(Domain::new(cell, [true; 3])?.cell(), cell);
    }
    Ok(())
}

#[test]
fn an_open_axis_may_have_any_finite_vector_and_ignores_its_shift() -> Result<()> {
    for open_vector in [[0.0; 3], [2.0, 0.0, 0.0], [0.0, 5.0, 0.0]] {
        let domain = Domain::new([[2.0, 0.0, 0.0], open_vector, [0.0, 0.0, 4.0]], [true, false, true])?;
        assert_eq!(domain.periodic_axes(), [true, false, true]);
        assert_eq!(domain.vector([0.0_f32; 3], [0.5; 3], [1, 7, -1]), [2.5, 0.5, -3.5]);
    }
    assert_eq!(Domain::default().distance([0.0_f32, 1.0], [3.0, 5.0], [9, 9]), 5.0);
    Ok(())
}

#[test]
fn a_refusal_names_the_vectors() {
    let messages = [
        refusal(Domain::periodic([1.0, 1.0, 0.0])),
        refusal(Domain::periodic([1.0, f64::NAN])),
        refusal(Domain::new([[f64::INFINITY]], [false])),
        refusal(Domain::new([[1.0, 2.0], [2.0, 4.0]], [true; 2])),
        refusal(Domain::new([[1.0, 0.0], [1e10, 1.0]], [true; 2])),
        refusal(Domain::periodic([1e-320])),
    ];
    insta::assert_snapshot!("refusals", messages.join("\n"));
}

fn formula_is_exact<T: Real>(case: &Case, seed: u64) -> Result<()> {
    const COUNT: usize = 64;
    let (mut rng, cell) = (Rng::new(seed), case.domain.cell());
    let mut position = || -> [T; 3] { from_fn(|_| T::from_f64(case.scale * rng.normal())) };
    let ends: Vec<[[T; 3]; 2]> = (0..COUNT).map(|_| [position(), position()]).collect();
    let shifts: Vec<[i32; 3]> = (0..COUNT).map(|_| from_fn(|_| rng.below(21) as i32 - 10)).collect();

    let mut expected = Vec::new();
    for (&[from, to], &shift) in ends.iter().zip(&shifts) {
        let [a, b, c] = from_fn(|k| if case.domain.periodic_axes()[k] { f64::from(shift[k]) } else { 0.0 });
        let [x, y, z] =
            from_fn(|k| (to[k].into() - from[k].into()) + (a * cell[0][k] + b * cell[1][k] + c * cell[2][k]));
        let distance = ((x * x + y * y) + z * z).sqrt();
        assert_eq!((case.domain.vector(from, to, shift), case.domain.distance(from, to, shift)), ([x, y, z], distance));
        expected.push([x, y, z, distance]);
    }
    for device in testkit::gpus() {
        let (ends, shifts, found) = (device.upload(&ends)?, device.upload(&shifts)?, device.zeros::<[f64; 4]>(COUNT)?);
        let (entry, grid) = (format!("measure_pairs<{}>", T::CUDA_NAME), nearkin_kernels::Grid::new(1, COUNT as u32));
        // SAFETY: the arguments match the kernel's, and each array has an entry for each thread.
        unsafe { device.launch(&KERNELS, &entry, grid, &[case.domain.lattice(), &ends, &shifts, &found])? };
        assert_eq!(found.to_vec()?, expected, "on {device}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(testkit::proptest_config(48))]

    #[test]
    fn the_pair_formula_is_the_same_to_the_bit_on_every_device(case in Case::any(), seed: u64) {
        formula_is_exact::<f32>(&case, seed)?;
        formula_is_exact::<f64>(&case, seed)?;
    }
}
