//! The trait that a user implements, and what it is given.

use nearkin_kernels::{Pod, Real};

/// A function of a pair, written once in Rust and once in CUDA, whose outputs [`Search::sum`](crate::Search::sum) adds
/// up for each target. The value itself holds the parameters.
///
/// ```
/// use bytemuck::{Pod, Zeroable};
/// use nearkin_nbr_search::{Buffer, Device, Pair, PairData, PairFunction, Query, Search};
///
/// #[derive(Clone, Copy, Pod, Zeroable)]
/// #[repr(C)]
/// struct Density {
///     radius2: f32,
/// }
///
/// // SAFETY: the source touches nothing but its arguments.
/// unsafe impl PairFunction<f32> for Density {
///     type Fields = f32; // the mass
///     type Sums = [f32; 1];
///
///     const CUDA: &str = "
///         struct Parameters { float radius2; };
///         using Fields = float;
///         __device__ void evaluate(const Parameters& self, const Pair<Fields>& pair, float* out) {
///             out[0] = pair.source * (1 - pair.distance2 / self.radius2);
///         }";
///
///     fn evaluate(&self, pair: &Pair<f32, f32>) -> [f32; 1] {
///         [pair.source * (1.0 - pair.distance2 / self.radius2)]
///     }
/// }
///
/// let device = Device::auto();
/// let mut search = Search::builder(&device).build(&[[0.0_f32], [1.0], [5.0]])?;
/// let (data, mut sums) = (PairData::new().field(&[4.0_f32, 8.0, 1.0]), Buffer::new(&device));
/// search.sum(&Query::within(2.0), &Density { radius2: 4.0 }, &data, &mut sums)?;
/// assert_eq!(sums.to_vec()?, [[6.0], [3.0], [0.0]]);
/// # Ok::<(), nearkin_nbr_search::Error>(())
/// ```
///
/// # Safety
///
/// [`PairFunction::CUDA`] ends for every pair, stays within its arguments and the outputs of `Sums`, and uses no
/// barrier or warp operation.
pub unsafe trait PairFunction<T: Real>: Pod + Sync {
    /// What the function reads of each particle: a number or a `#[repr(C)]` struct of up to 256 bytes, or `()`.
    type Fields: Pod + Send + Sync;

    /// The outputs: `[T; N]`, for N from 1 to 64.
    type Sums: Sums<T>;

    /// The same function in CUDA C++. It defines `Parameters` and `Fields` with the layouts of `Self` and
    /// [`Self::Fields`], empty structs if need be, and
    /// `__device__ void evaluate(const Parameters&, const Pair<Fields>&, real* out)`.
    ///
    /// `real` is `T`, `out` starts as zeros, and `Pair` has the members of [`Pair`], with `vector.x`, `.y` and `.z`.
    /// Compiler messages count lines from the start of this text.
    const CUDA: &'static str;

    /// How each output changes when the two particles swap, or nothing if that is not known for all of them.
    /// It lets a method that meets each pair once serve both particles.
    const PARITY: &'static [Parity] = &[];

    /// The outputs for one pair.
    fn evaluate(&self, pair: &Pair<T, Self::Fields>) -> Self::Sums;
}

/// How an output changes when the two particles of a pair swap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parity {
    /// It stays, as an energy does.
    Even,
    /// It changes sign, as a force does.
    Odd,
}

mod sealed {
    pub trait Sealed {}

    impl<T, const N: usize> Sealed for [T; N] {}
}

/// The outputs of a [`PairFunction`]: an array of `T`. It cannot be implemented for other types.
pub trait Sums<T>: sealed::Sealed + Pod + Send + Sync + AsRef<[T]> + AsMut<[T]> {}

impl<T: Real, const N: usize> Sums<T> for [T; N] {}

/// What a [`PairFunction`] is given.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a, T, F> {
    /// The target: its index among the particles, or among the separate points.
    pub i: u32,
    /// The particle in range of it.
    pub j: u32,
    /// From the target to the particle's image. Coordinates beyond the last dimension are zero.
    ///
    /// It is computed in `T`, so it may differ from [`Domain::vector`](crate::Domain::vector) by a few roundings of
    /// the distances nearby. Which pairs there are does not depend on that.
    pub vector: [T; 3],
    /// The squared length of `vector`.
    pub distance2: T,
    /// The fields of the target.
    pub target: &'a F,
    /// The fields of the particle.
    pub source: &'a F,
    /// Whether the pair is on a list of exclusions. A [`Search`](crate::Search) has none.
    pub is_excluded: bool,
    pub(crate) tables: &'a [&'a [T]],
}

impl<T: Real, F> Pair<'_, T, F> {
    /// An entry of one of the call's [tables](crate::PairData::table), or NaN if there is no such table or entry.
    #[inline(always)]
    pub fn table(&self, table: usize, index: usize) -> T {
        self.tables.get(table).and_then(|table| table.get(index)).copied().unwrap_or(T::nan())
    }
}

/// A pair that is not excluded. `atoms` is `[i, j]`, and `fields` has theirs.
#[inline(always)]
pub fn pair<'a, T, F>(
    [i, j]: [u32; 2],
    (vector, distance2): ([T; 3], T),
    [target, source]: [&'a F; 2],
    tables: &'a [&'a [T]],
) -> Pair<'a, T, F> {
    Pair { i, j, vector, distance2, target, source, is_excluded: false, tables }
}
