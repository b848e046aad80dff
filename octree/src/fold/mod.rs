//! Upward passes: each leaf folds its particles, then each level folds its children.

mod cpu;
mod gpu;
pub(crate) mod quantity;

use nearkin_kernels::data::Resident;
use nearkin_kernels::source::precompiled;
use nearkin_kernels::{Buffer, Cause, Real, Result};
use nearkin_warp_prims::Reduction;

use self::quantity::Quantity;
use crate::storage::{Nodes, Shape};

/// Gives each node its tight box. `positions` has each particle of the shape, in curve order and on its device.
/// With `checks`, a GPU records in the boxes the first that is not finite.
pub(crate) fn boxes<T: Real>(
    Nodes { shape, boxes }: &mut Nodes<T>,
    positions: Resident<T>,
    checks: bool,
) -> Result<()> {
    assert_eq!(positions.len(), shape.particle_count);
    if shape.device().is_cpu() {
        cpu::boxes(shape, positions, boxes)
    } else {
        gpu::boxes(shape, positions, checks, boxes)
    }
}

/// Folds values that `order` puts in curve order, or that are in it already. The shape has nodes.
pub(crate) fn quantity<V: Quantity>(
    shape: &Shape,
    of_particles: &Buffer<V>,
    order: Option<&Buffer<u32>>,
    reduction: Reduction,
    of_nodes: &mut Buffer<V>,
) -> Result<()> {
    const { assert!(size_of::<V>() > 0, "a quantity has at least one entry") };
    shape.device().expect_same(of_particles.device(), "values")?;
    shape.device().expect_same(of_nodes.device(), "out")?;
    let (values, particles) = (of_particles.len(), shape.particle_count);
    if values != particles {
        let message = format!("there are {values} values and {particles} particles; give one value for each");
        return Err(Cause::WrongLength.error("values", message));
    }
    if shape.device().is_cpu() {
        cpu::quantity(shape, of_particles.as_slice()?, order.map(Buffer::as_slice).transpose()?, reduction, of_nodes)
    } else {
        gpu::quantity(shape, of_particles, order, reduction, of_nodes)
    }
}

precompiled! {
    /// The largest in each node, of values in curve order.
    pub(crate) fn largest<T>(shape: &Shape, of_particles: &Buffer<T>, of_nodes: &mut Buffer<T>) -> Result<()> {
        quantity(shape, of_particles, None, Reduction::Max, of_nodes)
    }
}
