//! The public mesh.

use nearkin_kernels::host::collect;
use nearkin_kernels::{Buffer, Cause, Ranks, Real, Result};

use crate::cell::Cell;
use crate::part::{Part, Totals, VIRIAL_AXES};
use crate::points::Points;
use crate::shape::Shape;
use crate::split::Split;
use crate::transfer::ORDERS;
use crate::{convolve, transfer};

scratch! {
    /// The smooth part of `1 / r`, summed over some points and all their images. Reuse it, and it allocates only to
    /// grow.
    #[derive(Debug)]
    pub struct Mesh<T> {
        nodes: Buffer<T>,
        /// What the nodes are the solution for, if they are one.
        solved: Option<(Cell, Shape, usize)> = None,
        /// As it was given, unless that was for several ranks.
        total_weight: Option<f64> = None,
        /// Empty unless they were asked for.
        totals: Buffer<f64>,
        cpu: convolve::cpu::Transforms = Default::default(),
        sums: transfer::gpu::NodeSums<T>,
        gpu: convolve::gpu::Transforms<T>,
    }
}

impl<T: Real> Mesh<T> {
    /// Sums over `points` on the nodes of their shape, by splines of this `order`. The sum has a mean of zero, as if a
    /// uniform background cancelled each weight. `total_weight` may be rough, and only lessens the rounding.
    ///
    /// The error falls with the order and with the nodes within the cutoff. It does not wait.
    ///
    /// # Errors
    ///
    /// If the order is not 4, 6, 8, 10 or 12, or the points are on another device.
    pub fn solve(&mut self, points: &mut Points<T>, total_weight: f64, split: &Split, order: usize) -> Result<()> {
        self.solve_across(&Ranks::ALONE, points, total_weight, split, order)
    }

    /// The same for any `part`. It takes the points as neutral, which only affects the rounding.
    pub fn solve_for(&mut self, part: Part, points: &mut Points<T>, split: &Split, order: usize) -> Result<()> {
        self.check_and_solve(&Ranks::ALONE, points, 0.0, (split, order, part))
    }

    /// Solves for another `part` or `split`, which on a GPU takes half the work. The `points` are as in the last solve.
    ///
    /// # Errors
    ///
    /// Unless that succeeded, on one rank, for points of the same cell and shape.
    pub fn solve_again(&mut self, part: Part, points: &mut Points<T>, split: &Split) -> Result<()> {
        let order = self.order_for(points)?;
        let total_weight = self.total_weight.ok_or_else(|| {
            Cause::NotReady.error("self", "the last solve was across ranks; call `solve_across` again")
        })?;
        if self.nodes.device().is_cpu() {
            return self.check_and_solve(&Ranks::ALONE, points, total_weight, (split, order, part));
        }
        self.ask_for(part)?;
        let passes = self.gpu.of(points.shape(), order, &self.nodes, &self.sums);
        let solved = passes.and_then(|passes| passes.and_back(points.cell(), (split, part), &mut self.totals));
        solved.inspect_err(|_| self.solved = None)
    }

    fn ask_for(&mut self, part: Part) -> Result<()> {
        if part.chosen() > VIRIAL_AXES.len() {
            return Err(Cause::OutOfRange.error("part", format!("there is no {part:?}; its entries are 0 to 5")));
        }
        self.totals.resize_filled(if part == Part::SumAndTotals { Totals::default().len() } else { 0 }, 0)
    }

    /// That of the last solve, if it was for points like these.
    fn order_for(&self, points: &Points<T>) -> Result<usize> {
        self.nodes.device().expect_same(points.order().device(), "points")?;
        let solved = self.solved.filter(|(cell, shape, _)| (cell, *shape) == (points.cell(), points.shape()));
        let message = "the mesh has no sum for the cell and the shape of these points; call `solve` first";
        solved.map(|(.., order)| order).ok_or_else(|| Cause::NotReady.error("points", message))
    }

    /// The energy and the virial of the last solve. It waits.
    ///
    /// # Errors
    ///
    /// Unless that succeeded, and was for [`Part::SumAndTotals`].
    pub fn totals(&self) -> Result<Totals> {
        let missing = || Cause::NotReady.error("self", "the mesh has no totals; solve for `Part::SumAndTotals` first");
        self.solved.and(self.totals.to_vec()?.try_into().ok()).ok_or_else(missing)
    }

    /// As [`Mesh::solve`] for the points of all `ranks`, of which each gets the whole mesh. It is collective, and then waits.
    pub fn solve_across(
        &mut self,
        ranks: &Ranks,
        points: &mut Points<T>,
        total_weight: f64,
        split: &Split,
        order: usize,
    ) -> Result<()> {
        self.check_and_solve(ranks, points, total_weight, (split, order, Part::Sum))
    }

    fn check_and_solve(
        &mut self,
        ranks: &Ranks,
        points: &mut Points<T>,
        total_weight: f64,
        (split, order, part): (&Split, usize, Part),
    ) -> Result<()> {
        self.nodes.device().expect_same(points.order().device(), "points")?;
        if !ORDERS.contains(&order) {
            return Err(Cause::OutOfRange.error("order", format!("the order is {order}; it must be one of {ORDERS:?}")));
        }
        self.ask_for(part)?;
        (self.solved, self.total_weight) = (None, (ranks.size() == 1).then_some(total_weight));
        points.find_starts()?;
        solve(self, ranks, points, total_weight / points.shape().nodes() as f64, split, order, part)?;
        self.solved = Some((*points.cell(), points.shape(), order));
        Ok(())
    }

    /// Overwrites `out` with the gradient and then the value of the sum: at each point in their order, or at the
    /// `chosen` ones, of which one beyond the last stands for the last. It does not wait.
    ///
    /// # Errors
    ///
    /// Unless the last [`Mesh::solve`] succeeded, for points of the same cell and shape.
    pub fn gather(&self, points: &Points<T>, chosen: Option<&Buffer<u32>>, out: &mut Buffer<[T; 4]>) -> Result<()> {
        let (device, order) = (self.nodes.device(), self.order_for(points)?);
        device.expect_same(out.device(), "out")?;
        chosen.map_or(Ok(()), |chosen| device.expect_same(chosen.device(), "chosen"))?;
        let count = chosen.map_or(points.points().len(), Buffer::len);
        if points.points().is_empty() {
            return out.resize_filled(count, 0);
        }
        out.resize_for_overwrite(count)?;
        gather(self, points, chosen, order, out)
    }
}

precompiled! {
    fn solve<T>(
        mesh: &mut Mesh<T>,
        ranks: &Ranks,
        points: &Points<T>,
        mean: f64,
        split: &Split,
        order: usize,
        part: Part,
    ) -> Result<()> {
        let (device, space) = (points.order().device(), (points.cell(), points.shape()));
        if !device.is_cpu() {
            mesh.nodes.resize_for_overwrite(space.1.nodes())?;
            mesh.sums.spread(points, order)?;
            // The transform is linear, so the ranks can add up their rows after it.
            mesh.gpu.of(space.1, order, &mesh.nodes, &mesh.sums)?.along_z(mean / ranks.size() as f64)?;
            sum_across(ranks, &mut mesh.nodes)?;
            let passes = mesh.gpu.of(space.1, order, &mesh.nodes, &mesh.sums)?;
            return passes.along_y().and_then(|()| passes.and_back(space.0, (split, part), &mut mesh.totals));
        }
        mesh.nodes.resize_filled(space.1.nodes(), 0)?;
        let task = device.task(2);
        task.part(1, || transfer::cpu::spread(points, order, mesh.nodes.as_mut_slice()?))?;
        sum_across(ranks, &mut mesh.nodes)?;
        let nodes = mesh.nodes.as_mut_slice()?;
        let totals = task.part(1, || mesh.cpu.convolve(device, space, (split, order, part), (nodes, mean)))?;
        mesh.totals.write(&totals[..mesh.totals.len()])
    }
}

fn sum_across<T: Real>(ranks: &Ranks, nodes: &mut Buffer<T>) -> Result<()> {
    if ranks.size() == 1 {
        return Ok(());
    }
    let mut sums: Vec<f64> = collect(nodes.to_vec()?.into_iter().map(Into::into))?;
    ranks.sum_floats(&mut sums)?;
    nodes.write(&collect(sums.into_iter().map(T::from_f64))?)
}

precompiled! {
    fn gather<T>(
        mesh: &Mesh<T>,
        points: &Points<T>,
        chosen: Option<&Buffer<u32>>,
        order: usize,
        out: &mut Buffer<[T; 4]>,
    ) -> Result<()> {
        if !out.device().is_cpu() {
            return transfer::gpu::gather((points, chosen), order, &mesh.nodes, out);
        }
        let chosen = chosen.map(Buffer::as_slice).transpose()?;
        transfer::cpu::gather((points, chosen), order, mesh.nodes.as_slice()?, out.as_mut_slice()?)
    }
}
