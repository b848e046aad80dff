//! Upward passes of a user's own quantity.

use std::any::Any;

use bytemuck::Pod;
use nearkin_kernels::source::CudaScalar;
use nearkin_kernels::{Buffer, Real, Result, invalid};
use nearkin_warp_prims::scan::Arithmetic;
use nearkin_warp_prims::{Reduction, Scalar};

use crate::{Octree, cpu, gpu};

/// A value that [`Octree::fold`] takes: a [`Scalar`], or an array of them, which is folded entry by entry.
pub trait Quantity: Parts {}

/// The part of [`Quantity`] that users cannot name.
pub trait Parts: Pod + Send + Sync {
    type Part: Scalar;
}

macro_rules! quantities {
    ($($scalar:ty),*) => {$(
        impl Quantity for $scalar {}

        impl Parts for $scalar {
            type Part = Self;
        }
    )*};
}

quantities!(u32, u64, i32, i64, f32, f64);

impl<S: Scalar, const N: usize> Quantity for [S; N] {}

impl<S: Scalar, const N: usize> Parts for [S; N] {
    type Part = S;
}

fn parts_mut<V: Quantity>(value: &mut V) -> &mut [V::Part] {
    bytemuck::cast_slice_mut(std::slice::from_mut(value))
}

impl<T: Real, const D: usize> Octree<T, D> {
    /// Fills `of_nodes` with the sum, the least or the greatest of the values of each node's particles.
    ///
    /// `of_particles` is in the order in which you gave the positions. An empty node gets what [`Reduction`] gives
    /// for no values. It does not wait.
    ///
    /// # Errors
    ///
    /// If there is not one value for each particle, or a buffer is on another device.
    pub fn fold<V: Quantity>(
        &self,
        of_particles: &Buffer<V>,
        reduction: Reduction,
        of_nodes: &mut Buffer<V>,
    ) -> Result<()> {
        fold(self, of_particles, self.order(), reduction, of_nodes).inspect_err(|_| of_nodes.truncate(0))?;
        of_nodes.inherit_fault(of_particles)
    }
}

impl<T: Real, const D: usize> Octree<T, D> {
    /// The largest in each node of values of the tree's own type, which are already in curve order.
    pub fn largest_in_nodes(&self, of_particles: &Buffer<T>, of_nodes: &mut Buffer<T>) -> Result<()> {
        // Every `Real` is a `Quantity`, which a bound in the lower crate cannot say.
        fn fold_as<V: Quantity, T: Real, const D: usize>(
            tree: &Octree<T, D>,
            from: &dyn Any,
            to: &mut dyn Any,
        ) -> Option<Result<()>> {
            Some(fold::<T, V, D>(tree, from.downcast_ref()?, None, Reduction::Max, to.downcast_mut()?))
        }
        let as_f32 = fold_as::<f32, T, D>(self, of_particles, of_nodes);
        as_f32.or_else(|| fold_as::<f64, T, D>(self, of_particles, of_nodes)).expect("a real is f32 or f64")
    }
}

fn fold<T: Real, V: Quantity, const D: usize>(
    tree: &Octree<T, D>,
    of_particles: &Buffer<V>,
    order: Option<&Buffer<u32>>,
    reduction: Reduction,
    of_nodes: &mut Buffer<V>,
) -> Result<()> {
    const { assert!(size_of::<V>() > 0, "a quantity has at least one entry") };
    tree.expect_built()?;
    tree.device().expect_same(of_particles.device(), "the buffer of particles' values")?;
    tree.device().expect_same(of_nodes.device(), "the buffer of nodes' values")?;
    if of_particles.len() != tree.particle_count() {
        let (values, particles) = (of_particles.len(), tree.particle_count());
        return Err(invalid(format!("there are {values} values and {particles} particles; give one value for each")));
    }
    of_nodes.resize_for_overwrite(tree.node_count() + gpu::upward::spare_values(&tree.nodes.shape, &tree.nodes.gpu))?;
    let neutral = V::Part::identity(reduction);

    if tree.device().is_cpu() {
        let (values, order) = (of_particles.as_slice()?, order.map(Buffer::as_slice).transpose()?);
        let mut identity = V::zeroed();
        parts_mut(&mut identity).fill(neutral);
        let combine = |mut a: V, mut b: V| {
            parts_mut(&mut a).iter_mut().zip(parts_mut(&mut b)).for_each(|(a, b)| *a = a.combine(*b, reduction));
            a
        };
        return cpu::upward::fold(&tree.nodes.shape, D, of_nodes.as_mut_slice()?, |link, children| match children {
            [] => link.particles().map(|k| values[order.map_or(k, |order| order[k] as usize)]).fold(identity, combine),
            _ => children.iter().copied().fold(identity, combine),
        });
    }

    let scalar = match reduction {
        Reduction::Sum => <V::Part as Arithmetic>::Summed::CUDA_NAME,
        _ => V::Part::CUDA_NAME,
    };
    let name = format!("QuantityPass<{scalar}, {}, nearkin::{reduction:?}>", size_of::<V>() / size_of::<V::Part>());
    let mut pass = [of_particles.address(), order.map_or(0, Buffer::address), of_nodes.address(), 0];
    bytemuck::bytes_of_mut(&mut pass[3])[..size_of::<V::Part>()].copy_from_slice(bytemuck::bytes_of(&neutral));
    // SAFETY: `pass` is three pointers and a scalar, as in upward.cu, and their lengths were checked and set above.
    unsafe { gpu::upward::fold(&tree.nodes.shape, &tree.nodes.gpu, D, &name, &pass)? };
    of_nodes.truncate(tree.node_count());
    Ok(())
}
