//! The gradient in the positions and the cells, from that in the edges.

use std::array::from_fn;

use nearkin_nbr_search::{Cause, Device, Domain, EdgeGradient, Edges, Query, Result, Search, Targets};
use nearkin_testkit::{self as testkit, devices};

const SYSTEMS: usize = 3;
const PUSH: [f64; 2] = [0.25, -0.5];

/// The particles, then the targets, then the vectors of the cells.
struct Scene {
    rows: Vec<[f64; 2]>,
    particles: usize,
    targets: usize,
}

impl Scene {
    /// The sum of `d^3 + PUSH . D` over the edges of `query`, and its gradient in each of the rows.
    fn energy(&self, device: &Device, query: &Query<'static, f64, 2>) -> Result<(f64, Vec<[f64; 2]>)> {
        let (positions, rest) = self.rows.split_at(self.particles);
        let (targets, cells) = rest.split_at(self.targets);
        let systems: Vec<u32> = (0..self.particles).map(|k| (k / 7 % SYSTEMS) as u32).collect();
        let domains =
            cells.chunks(2).map(|cell| Domain::new([cell[0], cell[1]], [true; 2])).collect::<Result<Vec<_>>>()?;
        let mut query = query.clone().with_shifts().with_vectors().with_distances();
        if self.targets > 0 {
            query = query.targets(Targets::points(targets).in_systems(&systems[..self.targets]));
        }
        let mut edges = Edges::new(device).narrow();
        Search::builder(device).build_batch(positions, &systems, &domains)?.edges(&query, &mut edges)?;
        let (vectors, distances) = (edges.vectors().unwrap(), edges.distances().unwrap());
        let (pushes, lengths) = (vec![PUSH; distances.len()], distances.to_vec()?);
        let slopes: Vec<f64> = lengths.iter().map(|d| 3.0 * d * d).collect();
        let terms = vectors.to_vec()?.into_iter().zip(lengths).map(|([x, y], d)| d * d * d + PUSH[0] * x + PUSH[1] * y);

        let (mut by_positions, mut by_targets) = (device.upload(positions)?, device.upload(targets)?);
        let mut by_cells = device.upload(&[[[7.0; 2]; 2]; SYSTEMS])?;
        EdgeGradient::new(edges.i(), edges.j(), vectors)
            .in_vectors(&pushes)
            .in_distances(&slopes)
            .with_shifts(edges.shifts().unwrap())
            .in_systems(&systems)
            .pull_back(&mut by_positions, (self.targets > 0).then_some(&mut by_targets), Some(&mut by_cells))?;
        Ok((terms.sum(), [by_positions.to_vec()?, by_targets.to_vec()?, by_cells.to_vec()?.concat()].concat()))
    }
}

fn scene(targets: usize) -> Scene {
    let mut rows = testkit::uniform::<f64, 2>(90 + targets, 1);
    rows[3] = rows[2];
    rows.extend((0..SYSTEMS).flat_map(|k| [[1.0, 0.125 * k as f64], [0.25, 0.75]]));
    Scene { rows, particles: 90, targets }
}

#[test]
fn it_is_that_of_finite_differences() -> Result<()> {
    let (within, step) = (Query::within(0.6), 1e-7);
    for (targets, query) in
        [(0, within.clone().half()), (20, within.clone().fixed_n_pairs(2000)), (0, within.padded_to(70))]
    {
        let mut scene = scene(targets);
        let mut expected = Vec::new();
        for row in 0..scene.rows.len() {
            let original = scene.rows[row];
            let mut energy = |k: usize, by: f64| {
                scene.rows[row] = from_fn(|axis| original[axis] + if axis == k { by } else { 0.0 });
                scene.energy(&Device::cpu(), &query).unwrap().0
            };
            expected.extend([0, 1].map(|k| (energy(k, step) - energy(k, -step)) / (2.0 * step)));
            scene.rows[row] = original;
        }
        for device in devices() {
            let found = scene.energy(&device, &query)?.1.concat();
            let worst = found.iter().zip(&expected).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
            assert!(worst < 1e-3 && found.iter().all(|x| x.is_finite()), "{worst} for {query:?} on {device}");
        }
    }
    Ok(())
}

#[test]
fn poisoned_edges_and_bad_indices_give_no_number() -> Result<()> {
    for device in devices() {
        let gradient = scene(20).energy(&device, &Query::within(0.6).fixed_n_pairs(9))?.1;
        assert!(gradient.concat().iter().all(|x| x.is_nan()), "on {device}");

        let (mut by_positions, vectors) = (device.zeros(2)?, [[1.0_f32]]);
        for [i, j] in [[0_i64, 2], [-1, 1], [0, 1 << 32], [0, -2]] {
            EdgeGradient::new(&[i], &[j], &vectors).in_vectors(&vectors).pull_back(&mut by_positions, None, None)?;
            assert!(by_positions.read_one(0)?[0].is_nan(), "for {i} and {j} on {device}");
        }
        let short = EdgeGradient::new(&[0_i64, 1], &[1, 0], &vectors).pull_back(&mut by_positions, None, None);
        assert_eq!(short.unwrap_err().cause(), Some(Cause::WrongLength));
    }
    Ok(())
}
