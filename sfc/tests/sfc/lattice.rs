//! Wrapping and periodic images against a brute-force enumeration.

use std::array::from_fn;
use std::collections::HashMap;

use nearkin_kernels::{Grid, Program};
use nearkin_sfc::space::{LATTICE_HEADER, Lattice, Wrapped, length};
use nearkin_sfc::{Device, Domain, Real, Result};
use nearkin_testkit::{self as testkit, Rng};
use proptest::prelude::*;

pub static KERNELS: Program = Program::new("lattice.cu", include_str!("lattice.cu"), &[LATTICE_HEADER]);

type Matrix = [[f64; 3]; 3];
type Range = [[i32; 3]; 2];

fn combine(weights: [f64; 3], rows: &Matrix) -> [f64; 3] {
    from_fn(|k| (0..3).map(|row| weights[row] * rows[row][k]).sum())
}

fn images([first, last]: Range) -> impl Iterator<Item = [i32; 3]> {
    let along = move |k: usize| first[k]..=last[k];
    along(0).flat_map(move |a| along(1).flat_map(move |b| along(2).map(move |c| [a, b, c])))
}

/// A domain, with a compact basis of its lattice in which brute force is cheap.
#[derive(Clone, Debug)]
pub struct Case {
    pub domain: Domain<3>,
    pub scale: f64,
    /// Each of its heights is over half the scale.
    compact: Matrix,
    compact_in_cell: Matrix,
}

impl Case {
    pub fn any() -> impl Strategy<Value = Self> {
        let periodic = prop_oneof![Just([true; 3]), any::<[bool; 3]>()];
        (periodic, -12.0..12.0_f64, 0..6_usize, any::<u64>())
            .prop_map(|(periodic, exponent, shears, seed)| Self::new(periodic, 10_f64.powf(exponent), shears, seed))
    }

    fn new(periodic: [bool; 3], scale: f64, shears: usize, seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let (skew, turn) = ([0.0, 0.4, 0.4][rng.below(3)], rng.below(3));
        let compact: Matrix = from_fn(|row| {
            let diagonal = [-1.0, 1.0, 1.3][rng.below(3)];
            from_fn(|k| scale * if k == (row + turn) % 3 { diagonal } else { skew * (rng.uniform() - 0.5) })
        });
        let identity: Matrix = from_fn(|row| from_fn(|k| f64::from(row == k)));
        let (mut cell_in_compact, mut compact_in_cell) = (identity, identity);
        for _ in 0..shears {
            let (to, times) = (rng.below(3), rng.below(13) as f64 - 6.0);
            let from = (to + 1 + rng.below(2)) % 3;
            for k in (0..3).filter(|_| periodic[to] && periodic[from]) {
                cell_in_compact[to][k] += times * cell_in_compact[from][k];
                compact_in_cell[k][from] -= times * compact_in_cell[k][to];
            }
        }
        let domain = Domain::new(cell_in_compact.map(|row| combine(row, &compact)), periodic).unwrap();
        Self { domain, scale, compact, compact_in_cell }
    }

    /// Coordinates in the compact basis, up to `spread` cells away. Some lie on faces.
    fn fractions(&self, count: usize, spread: usize, rng: &mut Rng) -> Vec<[f64; 3]> {
        let center: [f64; 3] = from_fn(|_| rng.below(spread) as f64);
        let mut coordinate = |k: usize| {
            let cells =
                if self.domain.periodic_axes()[k] { rng.below(2 * spread) as f64 - spread as f64 } else { center[k] };
            cells + [0.0, 0.5, rng.uniform(), rng.uniform()][rng.below(4)]
        };
        (0..count).map(|_| from_fn(&mut coordinate)).collect()
    }

    /// Every shift that can bring two points within two scales of each other, and more.
    fn shifts_between(&self, from: [f64; 3], to: [f64; 3]) -> impl Iterator<Item = [i32; 3]> {
        let periodic = self.domain.periodic_axes();
        let end = |step: i32| from_fn(|k| if periodic[k] { (from[k] - to[k]).round() as i32 + step } else { 0 });
        images([end(-4), end(4)]).map(|image| combine(image.map(f64::from), &self.compact_in_cell).map(|x| x as i32))
    }
}

fn wrap_on<T: Real>(device: &Device, lattice: &Lattice, points: &[[T; 3]]) -> Result<Vec<Option<Wrapped<T>>>> {
    if device.is_cpu() {
        return Ok(points.iter().map(|&point| lattice.wrap(point)).collect());
    }
    let (positions, moves) = (device.upload(points)?, device.zeros::<[[i32; 3]; 2]>(points.len())?);
    let (entry, grid) = (format!("wrap_all<{}>", T::CUDA_NAME), Grid::new(1, points.len() as u32));
    // SAFETY: the arguments match the kernel's, and each array has an entry for each thread.
    unsafe { device.launch(&KERNELS, &entry, grid, &[lattice, &positions, &moves])? };
    let results = positions.to_vec()?.into_iter().zip(moves.to_vec()?);
    Ok(results
        .map(|(position, [image, shift])| position[0].is_finite().then_some(Wrapped { position, image, shift }))
        .collect())
}

fn ranges_on<T: Real>(
    device: &Device,
    lattice: &Lattice,
    wrapped: &[[T; 3]],
    radius: f64,
    most_wraps: [u32; 3],
) -> Result<Vec<Range>> {
    if device.is_cpu() {
        return Ok(wrapped.iter().map(|&position| lattice.images_near(position, radius, most_wraps)).collect());
    }
    let (positions, ranges) = (device.upload(wrapped)?, device.zeros::<Range>(wrapped.len())?);
    let (entry, grid) = (format!("find_ranges<{}>", T::CUDA_NAME), Grid::new(1, wrapped.len() as u32));
    // SAFETY: the arguments match the kernel's, and each array has an entry for each thread.
    unsafe { device.launch(&KERNELS, &entry, grid, &[lattice, &positions, &radius, &most_wraps, &ranges])? };
    ranges.to_vec()
}

fn offers_every_image<T: Real>(case: &Case, spread: usize, seed: u64) -> Result<()> {
    const COUNT: usize = 6;
    let (lattice, mut rng) = (case.domain.lattice(), Rng::new(seed));
    let fractions = case.fractions(COUNT, spread, &mut rng);
    let points: Vec<[T; 3]> = fractions.iter().map(|&at| combine(at, &case.compact).map(T::from_f64)).collect();
    let mut pairs = Vec::new();
    for (i, j) in (0..COUNT * COUNT).map(|k| (k / COUNT, k % COUNT)) {
        let measured = |shift| (i, j, shift, case.domain.distance(points[i], points[j], shift));
        pairs.extend(case.shifts_between(fractions[i], fractions[j]).map(measured));
    }
    // The radius only just admits one of the pairs.
    pairs.retain(|pair| pair.3 < 2.0 * case.scale);
    let radius = pairs[rng.below(pairs.len())].3.next_up();
    pairs.retain(|pair| pair.3 < radius);

    for device in testkit::devices() {
        let wrapped: Vec<Wrapped<T>> = wrap_on(&device, lattice, &points)?.into_iter().map(Option::unwrap).collect();
        let positions: Vec<[T; 3]> = wrapped.iter().map(|wrapped| wrapped.position).collect();
        let most_wraps = from_fn(|k| wrapped.iter().map(|wrapped| wrapped.image[k].unsigned_abs()).max().unwrap());
        let farthest = from_fn(|k| positions.iter().map(|position| position[k].into().abs()).fold(0.0, f64::max));
        let mut offered = Vec::new();
        for range in ranges_on(&device, lattice, &positions, radius, most_wraps)? {
            let by_shift: HashMap<_, _> = images(range).map(|image| (lattice.shift_of(image), image)).collect();
            assert_eq!(lattice.count_images(range), Some(by_shift.len() as u32), "on {device}");
            assert!(by_shift.len() <= 1000, "{range:?} is wasteful on {device}");
            offered.push(by_shift);
        }
        for &(i, j, shift, _) in &pairs {
            let between = from_fn(|k| shift[k] + wrapped[j].shift[k] - wrapped[i].shift[k]);
            let Some(&image) = offered[i].get(&between) else { panic!("({i}, {j}, {shift:?}) is missed on {device}") };
            let exact = case.domain.vector(points[i], points[j], shift);
            let near = lattice.vector(positions[i], positions[j], between);
            if most_wraps != [0; 3] {
                let bound = lattice.wrap_error::<T>(farthest, image, lattice.offset(between), most_wraps);
                assert!(length(from_fn(|k| near[k] - exact[k])) <= bound, "{near:?} is not {exact:?} on {device}");
            }
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(testkit::proptest_config(256))]

    #[test]
    fn every_image_in_range_is_offered_within_the_error_bound(
        case in Case::any(),
        spread in prop::sample::select(&[1, 3, 1000][..]),
        seed: u64,
    ) {
        offers_every_image::<f32>(&case, spread, seed)?;
        offers_every_image::<f64>(&case, spread, seed)?;
    }

    #[test]
    fn reduction_undoes_any_shear(case in Case::any()) {
        let lattice = case.domain.lattice();
        for k in (0..3).filter(|&k| case.domain.periodic_axes()[k]) {
            let vector = lattice.offset(lattice.shift_of(from_fn(|axis| i32::from(axis == k))));
            prop_assert!(length(vector) < 1.6 * case.scale, "vector {k} is {vector:?}");
            prop_assert!(lattice.inverse_height[k] < 2.0 / case.scale);
        }
    }
}

#[test]
fn an_open_axis_is_never_wrapped() -> Result<()> {
    let domain = Domain::new([[2.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0; 3]], [true, false, false])?;
    for device in testkit::devices() {
        let wrapped = wrap_on(&device, domain.lattice(), &[[-2.5, 1e300, -7.0]])?[0].unwrap();
        assert_eq!((wrapped.position, wrapped.shift), ([1.5, 1e300, -7.0], [-2, 0, 0]), "on {device}");
    }
    Ok(())
}

#[test]
fn a_position_whose_shift_could_overflow_is_not_wrapped() -> Result<()> {
    let domain = Domain::periodic([1.0; 3])?;
    for device in testkit::devices() {
        let wrapped = wrap_on(&device, domain.lattice(), &[[5e8; 3], [0.0, -6e8, 0.0], [f64::MAX; 3]])?;
        assert_eq!(wrapped.iter().map(Option::is_some).collect::<Vec<_>>(), [true, false, false], "on {device}");
    }
    Ok(())
}

#[test]
fn a_radius_that_reaches_too_many_images_is_not_counted() -> Result<()> {
    for domain in
        [Domain::periodic([1.0; 3])?, Domain::new([[1.0, 0.0, 0.0], [0.0; 3], [0.0; 3]], [true, false, false])?]
    {
        let lattice = domain.lattice();
        for device in testkit::devices() {
            for radius in [1e8, 1e300, f64::MAX] {
                let range = ranges_on(&device, lattice, &[[0.5_f64; 3]], radius, [0; 3])?[0];
                assert_eq!(lattice.count_images(range), None, "{radius} on {device}");
            }
        }
    }
    // Here the radius in cells is infinite.
    let domain = Domain::periodic([1e-12; 3])?;
    for device in testkit::devices() {
        let range = ranges_on(&device, domain.lattice(), &[[0.0_f64; 3]], 1e300, [0; 3])?[0];
        assert_eq!(domain.lattice().count_images(range), None, "on {device}");
    }
    Ok(())
}
