//! Spreading and gathering on the CPU.

use std::array::from_fn;

use fearless_simd::f64x4;
use fearless_simd::prelude::*;
use nearkin_kernels::host::simd::{self, simd_level};
use nearkin_kernels::host::tasks::{try_chunks, try_for_each};
use nearkin_kernels::host::{DisjointSlice, filled};
use nearkin_kernels::{Real, Result};

use crate::points::{CellPoint, Points};
use crate::shape::COLUMN_WIDTH;

/// The points of one task in gathering, and those between two checks in spreading.
const CHUNK: usize = 1 << 11;

const COLORS: usize = 8;
const LANES: usize = 4;

/// Calls a function with the vectors of a SIMD level, for the constant that is `order` and the vectors that hold as many.
macro_rules! by_order {
    ($level:expr, $order:expr, $function:ident($($argument:expr),*)) => {
        dispatch!($level, simd => match $order {
            4 => $function::<_, T, 4, 1>(simd, $($argument),*),
            6 => $function::<_, T, 6, 2>(simd, $($argument),*),
            8 => $function::<_, T, 8, 2>(simd, $($argument),*),
            10 => $function::<_, T, 10, 3>(simd, $($argument),*),
            _ => $function::<_, T, 12, 3>(simd, $($argument),*),
        })
    };
}

/// A point's first node, the weights of that and the next ones, and their slopes. Each has a lane for each axis.
struct Splines<const ORDER: usize> {
    first: [usize; 3],
    weights: [[f64; LANES]; ORDER],
    slopes: [[f64; LANES]; ORDER],
}

impl<const ORDER: usize> Splines<ORDER> {
    /// By the recurrence of Cox and de Boor.
    #[inline(always)]
    fn new<S: Simd, T: Real>(simd: S, point: &CellPoint<T>, sides: [usize; 3]) -> Self {
        let [x, y, z] = [point.part(0, sides[0]), point.part(1, sides[1]), point.part(2, sides[2])];
        let (within, zero) = (f64x4::load_array(simd, [x.1, y.1, z.1, 0.0]), f64x4::splat(simd, 0.0));
        let (mut weights, mut splines) = (
            [zero; ORDER],
            Self { first: [x.0, y.0, z.0], weights: [[0.0; LANES]; ORDER], slopes: [[0.0; LANES]; ORDER] },
        );
        weights[0] = f64x4::splat(simd, 1.0);
        // Each turn leaves out a division by its degree, so that they are `scale` times too large.
        let (mut scale, mut below) = (1.0, zero);
        for degree in 1..ORDER {
            for (node, weight) in weights[..=degree].iter_mut().enumerate() {
                let own = *weight;
                if degree == ORDER - 1 {
                    ((below - own) * (1.0 / scale)).store_array(&mut splines.slopes[node]);
                }
                *weight = (within + (degree - node) as f64).mul_add(below, (-within + (node + 1) as f64) * own);
                below = own;
            }
            scale *= degree as f64;
        }
        for (&weight, row) in weights.iter().zip(&mut splines.weights) {
            (weight * (1.0 / scale)).store_array(row);
        }
        splines
    }
}

/// The lane of z in each of those rows, and then zeros.
#[inline(always)]
fn along_z<S: Simd, const VECTORS: usize>(simd: S, rows: &[[f64; LANES]]) -> [f64x4<S>; VECTORS] {
    let mut vectors = [f64x4::splat(simd, 0.0); VECTORS];
    for (k, vector) in vectors.iter_mut().enumerate() {
        let lane = |lane: usize| rows.get(LANES * k + lane).map_or(0.0, |row| row[2]);
        *vector = f64x4::load_array(simd, [lane(0), lane(1), lane(2), lane(3)]);
    }
    vectors
}

#[inline(always)]
fn wrapped(index: usize, side: usize) -> usize {
    if index < side { index } else { index - side }
}

/// Adds the weights of the points, whose starts are known, to the nodes.
pub(crate) fn spread<T: Real>(set: &Points<T>, order: usize, nodes: &mut [T]) -> Result<()> {
    let (tiles, nodes) = (set.shape().tiles().map(|tiles| tiles / 2), DisjointSlice::new(nodes));
    let task = set.order().device().task(set.points().len());
    let level = simd_level();
    (0..COLORS).try_for_each(|color| {
        try_for_each(tiles.iter().product(), &|index| {
            let among = [index / tiles[2] / tiles[1], index / tiles[2] % tiles[1], index % tiles[2]];
            let tile = from_fn(|axis| 2 * among[axis] + (color >> axis & 1));
            by_order!(level, order, spread_tile(set, tile, &nodes, &|points| task.advance(points)))
        })
    })
}

/// It sums in float64, so that a dense tile loses nothing. No other tile of its color may be among these `nodes`.
#[inline(always)]
fn spread_tile<S: Simd, T: Real, const ORDER: usize, const VECTORS: usize>(
    simd: S,
    set: &Points<T>,
    tile: [usize; 3],
    nodes: &DisjointSlice<T>,
    advance: &dyn Fn(usize) -> Result<()>,
) -> Result<()> {
    let (points, starts, shape) = (set.points().as_slice()?, set.starts().as_slice()?, set.shape());
    let (sides, bins, widths) = (shape.sides(), shape.bins(), shape.tile_widths.map(|width| width as usize));
    let (corner, edges): ([_; 3], _) =
        (from_fn(|axis| tile[axis] * widths[axis]), widths.map(|width| width + ORDER - 1));
    let columns =
        |axis: usize| corner[axis] / COLUMN_WIDTH as usize..(corner[axis] + widths[axis]) / COLUMN_WIDTH as usize;
    let firsts = columns(0).flat_map(|x| columns(1).map(move |y| (x * bins[1] + y) * bins[2] + corner[2]));
    let runs = firsts.map(|first| &points[starts[first] as usize..starts[first + widths[2]] as usize]);
    if runs.clone().all(|run| run.is_empty()) {
        return Ok(());
    }

    // A last vector may reach past its line, where it adds zeros.
    let size = edges.iter().product();
    let (mut sums, mut unreported) = (filled(0.0, size + LANES)?, 0);
    for run in runs {
        for point in run {
            let Splines { first: [x, y, z], weights, .. } = Splines::<ORDER>::new(simd, point, sides);
            let shares = along_z::<S, VECTORS>(simd, &weights);
            for (plane, [along_x, ..]) in (x - corner[0]..).zip(&weights) {
                let in_plane = point.weight.into() * along_x;
                for (line, [_, along_y, ..]) in (plane * edges[1] + y - corner[1]..).zip(&weights) {
                    let line = &mut sums[line * edges[2] + z - corner[2]..][..LANES * VECTORS];
                    for (k, share) in shares.iter().enumerate() {
                        let sum: f64x4<S> = simd::load(simd, line, LANES * k);
                        simd::store(share.mul_add(in_plane * along_y, sum), line, LANES * k);
                    }
                }
            }
            unreported += 1;
            if unreported == CHUNK {
                advance(std::mem::take(&mut unreported))?;
            }
        }
    }

    for (line, sums) in sums[..size].chunks(edges[2]).enumerate() {
        let [x, y] = [wrapped(corner[0] + line / edges[1], sides[0]), wrapped(corner[1] + line % edges[1], sides[1])];
        let (row, (before, after)) = ((x * sides[1] + y) * sides[2], sums.split_at(edges[2].min(sides[2] - corner[2])));
        for (first, sums) in [(row + corner[2], before), (row, after)] {
            // SAFETY: a tile and its splines are narrower than two tiles, so those of one color share no node.
            let nodes = unsafe { nodes.part(first..first + sums.len()) };
            nodes.iter_mut().zip(sums).for_each(|(node, &sum)| *node = T::from_f64((*node).into() + sum));
        }
    }
    advance(unreported)
}

/// Sets `out[k]` to the gradient and the value of the nodes at point `chosen[k]`, or else at point `k`.
pub(crate) fn gather<T: Real>(
    (set, chosen): (&Points<T>, Option<&[u32]>),
    order: usize,
    nodes: &[T],
    out: &mut [[T; 4]],
) -> Result<()> {
    let (points, task) = (set.points().as_slice()?, set.order().device().task(out.len()));
    let level = simd_level();
    try_chunks(out, CHUNK, &|first, out| {
        let point =
            |k: usize| &points[chosen.map_or(first + k, |chosen| (chosen[first + k] as usize).min(points.len() - 1))];
        by_order!(level, order, gather_points(set, &point, nodes, out));
        task.advance(out.len())
    })
}

#[inline(always)]
fn gather_points<'a, S: Simd, T: Real, const ORDER: usize, const VECTORS: usize>(
    simd: S,
    set: &Points<T>,
    point: &impl Fn(usize) -> &'a CellPoint<T>,
    nodes: &[T],
    out: &mut [[T; 4]],
) {
    let (sides, zeros) = (set.shape().sides(), [f64x4::splat(simd, 0.0); VECTORS]);
    for (k, field) in out.iter_mut().enumerate() {
        let Splines { first: [x, y, z], weights, slopes } = Splines::<ORDER>::new(simd, point(k), sides);
        // For each node along z: the sum over x and y, and its slopes along those.
        let [mut sums, mut by_x, mut by_y] = [zeros; 3];
        for i in 0..ORDER {
            let (plane, [mut in_plane, mut in_plane_by_y]) = (wrapped(x + i, sides[0]) * sides[1], [zeros; 2]);
            for j in 0..ORDER {
                let row = &nodes[(plane + wrapped(y + j, sides[1])) * sides[2]..][..sides[2]];
                for k in 0..VECTORS {
                    let values = load_around(simd, row, z + LANES * k);
                    in_plane[k] = values.mul_add(weights[j][1], in_plane[k]);
                    in_plane_by_y[k] = values.mul_add(slopes[j][1], in_plane_by_y[k]);
                }
            }
            for k in 0..VECTORS {
                sums[k] = in_plane[k].mul_add(weights[i][0], sums[k]);
                by_x[k] = in_plane[k].mul_add(slopes[i][0], by_x[k]);
                by_y[k] = in_plane_by_y[k].mul_add(weights[i][0], by_y[k]);
            }
        }
        let (weights, slopes) = (along_z(simd, &weights), along_z(simd, &slopes));
        let [a, b, c] = [dot(by_x, weights), dot(by_y, weights), dot(sums, slopes)];
        let [gx, gy, gz] = set.cell().dual_vector([a * sides[0] as f64, b * sides[1] as f64, c * sides[2] as f64]);
        *field = [T::from_f64(gx), T::from_f64(gy), T::from_f64(gz), T::from_f64(dot(sums, weights))];
    }
}

/// The nodes of a periodic `row` from `first` on.
#[inline(always)]
fn load_around<S: Simd, T: Real>(simd: S, row: &[T], first: usize) -> f64x4<S> {
    let at = |k: usize| row[wrapped(first + k, row.len())].into();
    match row.get(first..first + LANES) {
        Some(&[a, b, c, d]) => f64x4::load_array(simd, [a.into(), b.into(), c.into(), d.into()]),
        _ => f64x4::load_array(simd, [at(0), at(1), at(2), at(3)]),
    }
}

#[inline(always)]
fn dot<S: Simd, const VECTORS: usize>(first: [f64x4<S>; VECTORS], second: [f64x4<S>; VECTORS]) -> f64 {
    let mut sum = first[0] * second[0];
    for k in 1..VECTORS {
        sum = first[k].mul_add(second[k], sum);
    }
    (sum[0] + sum[1]) + (sum[2] + sum[3])
}
