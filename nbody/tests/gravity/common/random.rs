//! A case from a seed, with its options drawn in combination.

use nearkin_nbody::{Combine, Device};
use nearkin_testkit::{self as testkit, Rng, Shape};

use super::{Accuracy, At, Case, Lengths, Precision, Wanted};

fn pick<V: Copy>(rng: &mut Rng, values: &[V]) -> V {
    values[rng.below(values.len())]
}

/// A count that is tiny, or within one of a multiple of a likely tile, or anything.
fn count(rng: &mut Rng) -> usize {
    match rng.below(8) {
        0 => rng.below(4),
        1 | 2 => rng.below(700),
        _ => pick(rng, &[32, 64, 96, 128, 256, 384, 512, 768]) + rng.below(3) - 1,
    }
}

/// The case, or for the emulator one like it. That takes seconds to compile each kind of kernel, so there the laws
/// other than Plummer's for all come with both outputs, and without the longer series of the tightest tolerances.
pub fn case_for(device: &Device, precision: Precision, seed: u64) -> Case {
    let case = case(precision, seed);
    if !testkit::is_emulated(device) || (matches!(case.lengths, Lengths::ForAll(_)) && !case.is_spline) {
        return case;
    }
    let accuracy = match case.accuracy {
        Accuracy::Tolerance(tolerance) => Accuracy::Tolerance(tolerance.max(1e-5)),
        other => other,
    };
    Case { wanted: Wanted::Both, accuracy, ..case }
}

pub fn case(precision: Precision, seed: u64) -> Case {
    let rng = &mut Rng::new(seed);
    let (shape, particles) = (pick(rng, &Shape::ALL), count(rng));
    let (decades, tracers) = (pick(rng, &[0.0, 1.0, 1.0, 6.0]), pick(rng, &[0.0, 0.0, 0.0, 0.1, 0.9]));
    let mass = |_| if rng.uniform() < tracers { 0.0 } else { 0.1_f64.powf(decades * rng.uniform()) };
    let masses = (0..particles).map(mass).collect();

    // From far below the particles' spacing to beyond their extent. Piles need some softening.
    let (length, may_be_zero) = (pick(rng, &[1e-4, 0.02, 0.3, 5.0]), shape != Shape::Duplicates);
    let lengths = match rng.below(5) {
        0 if may_be_zero => Lengths::ForAll(0.0),
        0..=2 => Lengths::ForAll(length),
        _ => {
            let own = |_| if may_be_zero && rng.below(4) == 0 { 0.0 } else { length * 0.01_f64.powf(rng.uniform()) };
            Lengths::ForEach((0..particles).map(own).collect())
        }
    };
    let at = match rng.below(4) {
        0 if particles > 0 => At::Indices((0..count(rng)).map(|_| rng.below(particles) as u32).collect()),
        1 => At::Points(testkit::plummer(count(rng), rng.next_u64())),
        _ => At::All,
    };
    let tight = if precision == Precision::F32 { 1e-4 } else { 1e-7 };
    Case {
        lengths,
        at,
        is_spline: rng.below(2) == 0,
        wanted: pick(rng, &[Wanted::Both, Wanted::Both, Wanted::Accelerations, Wanted::Potentials]),
        constant: pick(rng, &[1.0, 4.3e-3, 39.5]),
        accuracy: pick(rng, &[Accuracy::Default, Accuracy::Tolerance(1e-2), Accuracy::Tolerance(tight)]),
        is_reproducible: rng.below(4) == 0,
        combine: pick(rng, &[Combine::Larger, Combine::Mean]),
        ..Case::new(precision, shape.generate(particles, rng.next_u64()), masses, 0.0)
    }
}
