//! Slow and plain versions, for tests to compare with.

use nearkin_kernels::Real;

use crate::curve::Curve;

/// The lowest and the highest coordinate on each axis.
pub fn bounds<T: Real, const D: usize>(points: &[[T; D]]) -> ([f64; D], [f64; D]) {
    let extreme = |pick: fn(f64, f64) -> f64| {
        std::array::from_fn(|axis| points.iter().map(|point| point[axis].into()).reduce(pick).unwrap_or(0.0))
    };
    (extreme(f64::min), extreme(f64::max))
}

/// The key of a cell, one level at a time. For the Hilbert curve it turns the cell itself as each child is turned.
pub fn encode<const D: usize>(curve: Curve, mut cell: [u128; D], levels: u32) -> u128 {
    // For each digit: the corner that it visits, the corner where the curve enters that child, and the axis along
    // which it crosses the child.
    let children: &[(usize, usize, usize)] = match D {
        1 => &[(0, 0, 0), (1, 0, 0)],
        2 => &[(0, 0, 0), (1, 0, 1), (3, 0, 1), (2, 3, 0)],
        _ => &[(0, 0, 0), (1, 0, 1), (3, 0, 1), (2, 3, 2), (6, 3, 2), (7, 6, 1), (5, 6, 1), (4, 5, 0)],
    };
    let mut key = 0;
    for level in (0..levels).rev() {
        let corner: usize = (0..D).map(|axis| (cell[axis] >> level & 1) as usize * (1 << axis)).sum();
        let mut digit = corner;
        if curve == Curve::Hilbert {
            digit = children.iter().take_while(|child| child.0 != corner).count();
            let (_, entry, crossing) = children[digit];
            cell = std::array::from_fn(|axis| if entry >> axis & 1 == 1 { !cell[axis] } else { cell[axis] });
            cell.rotate_left((crossing + 1) % D);
        }
        key = key << D | digit as u128;
    }
    key
}

/// The key of a position in the cube that starts at `lo` and has the longest side of the box.
pub fn key<T: Real, const D: usize>(curve: Curve, point: [T; D], lo: [f64; D], hi: [f64; D], levels: u32) -> u128 {
    let half_side = (0..D).map(|axis| hi[axis] / 2.0 - lo[axis] / 2.0).fold(0.0, f64::max);
    let cell = std::array::from_fn(|axis| {
        let fraction = (point[axis].into() / 2.0 - lo[axis] / 2.0) * half_side.recip().min(f64::MAX);
        if half_side == 0.0 || fraction <= 0.0 {
            0
        } else if fraction >= 1.0 {
            (1 << levels) - 1
        } else {
            (fraction * 2_f64.powi(levels as i32)).floor() as u128
        }
    });
    encode::<D>(curve, cell, levels)
}

/// The indices that put `keys` in ascending order, ties by index.
pub fn order(keys: &[u128]) -> Vec<u32> {
    let mut order: Vec<u32> = (0..keys.len() as u32).collect();
    order.sort_by_key(|&index| keys[index as usize]);
    order
}
