//! What to search for.

use std::ops::Range;

use nearkin_kernels::{Positions, Real, Values};

use crate::plan::form::{Capacity, Form};
use crate::plan::rule::Rule;

/// Whose neighbors to find. Row k of a list belongs to target k.
#[derive(Clone, Debug)]
pub struct Targets<'a, T, const D: usize> {
    pub(crate) which: Which<'a, T, D>,
    pub(crate) radii: Option<Values<'a, T>>,
    pub(crate) systems: Option<Values<'a, u32>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Which<'a, T, const D: usize> {
    All,
    Range(Range<usize>),
    Indices(Values<'a, u32>),
    Points(Positions<'a, T, D>),
}

impl<'a, T: Real, const D: usize> Targets<'a, T, D> {
    fn new(which: Which<'a, T, D>) -> Self {
        Self { which, radii: None, systems: None }
    }

    /// How many there are, where the search has this many particles.
    pub(crate) fn count(&self, particles: usize) -> usize {
        match &self.which {
            Which::All => particles,
            Which::Range(range) => range.len(),
            Which::Indices(indices) => indices.len(),
            Which::Points(points) => points.len(),
        }
    }

    /// Every particle, which is the default.
    pub fn all() -> Self {
        Self::new(Which::All)
    }

    /// The particles with these indices.
    pub fn range(range: Range<usize>) -> Self {
        Self::new(Which::Range(range))
    }

    /// The particles with these indices, which may come in any order and may repeat.
    pub fn indices(indices: impl Into<Values<'a, u32>>) -> Self {
        Self::new(Which::Indices(indices.into()))
    }

    /// Separate points, anywhere. None of them is a particle, so a particle at the same position is a neighbor.
    pub fn points(positions: impl Into<Positions<'a, T, D>>) -> Self {
        Self::new(Which::Points(positions.into()))
    }

    /// A radius for each separate point. [`Query::within_radii`] needs them under every rule but [`Rule::Source`].
    #[must_use]
    pub fn with_radii(self, radii: impl Into<Values<'a, T>>) -> Self {
        Self { radii: Some(radii.into()), ..self }
    }

    /// The system of each separate point, which a batch needs.
    #[must_use]
    pub fn in_systems(self, systems: impl Into<Values<'a, u32>>) -> Self {
        Self { systems: Some(systems.into()), ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Radius<'a, T> {
    ForAll(f64),
    ForEach(Values<'a, T>, Rule),
}

/// Which pairs to find, and what to keep of them. By default: every particle's full row, as indices alone.
///
/// A pair is (i, j, shift). It counts when its [distance](crate::Domain::distance) is strictly below the radius, and
/// each periodic image in range is a pair of its own.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query<'a, T, const D: usize> {
    pub(crate) radius: Radius<'a, T>,
    pub(crate) targets: Targets<'a, T, D>,
    pub(crate) form: Form,
}

impl<'a, T: Real, const D: usize> Query<'a, T, D> {
    /// One radius for all, which is finite and not negative. It may exceed the cell.
    pub fn within(radius: f64) -> Self {
        Self { radius: Radius::ForAll(radius), targets: Targets::all(), form: Form::default() }
    }

    /// A radius for each particle, in the order in which you gave the positions, combined by `rule`.
    ///
    /// Separate targets under [`Rule::Target`] use only [their own](Targets::with_radii), so `radii` may be empty.
    pub fn within_radii(radii: impl Into<Values<'a, T>>, rule: Rule) -> Self {
        Self { radius: Radius::ForEach(radii.into(), rule), targets: Targets::all(), form: Form::default() }
    }

    /// The `k` nearest particles of each target, ordered by distance, then index, then shift.
    ///
    /// Each periodic image counts on its own. A row is shorter than `k` if its system has no more to give; its
    /// [count](crate::NeighborList::counts) says so.
    pub fn nearest(k: usize) -> Self {
        Self::within(f64::INFINITY).at_most(k)
    }

    /// Keeps only the `k` nearest of those in range, in the order of [`Query::nearest`].
    /// It does not go with a half list, or with a rule other than [`Rule::Target`].
    pub fn at_most(mut self, k: usize) -> Self {
        self.form.most = Some(k);
        self
    }

    /// With [`Query::at_most`], also keeps those in range that are as far as the k-th, so that no shell of a crystal is
    /// cut. It takes no fixed capacity.
    ///
    /// Distances are equal if they differ by at most `margin`, which may be zero, and what rounding the positions can
    /// cause: 8 epsilons of `T` times the sum of that distance, the target's largest coordinate and each cell vector's.
    pub fn keep_ties(mut self, margin: f64) -> Self {
        self.form.tie_margin = Some(margin);
        self
    }

    /// Finds the neighbors of these targets only.
    pub fn targets(self, targets: Targets<'a, T, D>) -> Self {
        Self { targets, ..self }
    }

    /// Keeps each pair once: i < j, and for i = j the shift whose first nonzero component is positive.
    /// It needs all particles as targets, and a rule that treats i and j alike.
    pub fn half(mut self) -> Self {
        self.form.half = true;
        self
    }

    /// Keeps the pair of a particle with itself at zero shift, if its radius is above zero.
    pub fn with_self(mut self) -> Self {
        self.form.with_self = true;
        self
    }

    /// Finds only the length of each row, so the pairs take no memory.
    pub fn counts_only(mut self) -> Self {
        self.form.counts_only = true;
        self
    }

    /// Sorts each row by index, and then by shift, which makes it the same on every device.
    pub fn sorted(mut self) -> Self {
        self.form.sorted = true;
        self
    }

    /// Keeps each pair's shift, in whole cell vectors.
    pub fn with_shifts(mut self) -> Self {
        self.form.shifts = true;
        self
    }

    /// Keeps each pair's [vector](crate::Domain::vector), from the target to its neighbor, rounded to `T`.
    pub fn with_vectors(mut self) -> Self {
        self.form.vectors = true;
        self
    }

    /// Keeps each pair's [distance](crate::Domain::distance), rounded to `T`. In float32 it may round to the radius.
    pub fn with_distances(mut self) -> Self {
        self.form.distances = true;
        self
    }

    /// Numbers the particles by their position in [`Search::order`](crate::Search::order): in rows, as neighbors, and
    /// in [`Targets`]. Arrays that you gather into that order are then read with good locality. Radii stay in your
    /// order.
    pub fn in_curve_order(mut self) -> Self {
        self.form.curve_order = true;
        self
    }

    /// Whether [`Search::edges`](crate::Search::edges) gives the rows in ascending order, as it does by default. Any order
    /// is faster on a GPU. Each row's edges are then still adjacent, and the order of the rows may differ between runs.
    pub fn ordered(mut self, is_ordered: bool) -> Self {
        self.form.any_order = !is_ordered;
        self
    }

    /// Fixes the capacity of a list, or of edges, at this many `pairs`. Edges then have just that length, and end in
    /// padding: an `i` and a `j` of -1, and zeros.
    ///
    /// On a GPU, the first such query of a search allocates, and may wait to choose its method. Later ones with the same
    /// sizes and options do neither, so they can be [captured](crate::Device::capture) together with their updates.
    ///
    /// So the query cannot fail for too many pairs, or for a bad value that only the GPU has seen. The result is then
    /// *poisoned* instead: every row is empty, every edge is padding, and the vectors and distances of edges are NaN.
    /// [`needed`](crate::Edges::needed) tells that on the device, and [`check`](crate::Edges::check) on the host.
    pub fn fixed_n_pairs(mut self, pairs: usize) -> Self {
        self.form.capacity = Some(Capacity::Pairs(pairs));
        self
    }

    /// As [`Query::fixed_n_pairs`], with a capacity for each row. Edges then have `width` entries for each target, in
    /// ascending order of `i`, and a row ends in padding with its own `i`.
    pub fn padded_to(mut self, width: usize) -> Self {
        self.form.capacity = Some(Capacity::Row(width));
        self
    }

    /// For a histogram, in which the pairs of all particles count once each.
    pub(crate) fn for_counting(self) -> Self {
        if matches!(self.targets.which, Which::All) {
            Self { form: Form::each_pair_once(), ..self }
        } else {
            self.counts_only()
        }
    }

    /// For an answer that is no list.
    pub(crate) fn without_capacity(&self) -> Self {
        Self { form: Form { capacity: None, ..self.form }, ..self.clone() }
    }

    /// Measures the search's work, for [`NeighborList::stats`](crate::NeighborList::stats).
    pub fn with_stats(mut self) -> Self {
        self.form.stats = true;
        self
    }
}
