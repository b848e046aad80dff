//! Upward passes: each leaf folds its particles, then each level folds its children.

pub(crate) mod cpu;
pub(crate) mod gpu;
pub(crate) mod quantity;

use nearkin_kernels::source::precompiled;
use nearkin_kernels::{Buffer, Cause, Result};
use nearkin_warp_prims::Reduction;

use self::quantity::Quantity;
use crate::storage::Shape;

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
