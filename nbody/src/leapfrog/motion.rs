//! Positions and velocities that lose no step, however small it is beside them.

use std::array::from_fn;

use nearkin_kernels::{Buffer, Device, Real, Result};

/// Whether a run in `T` keeps remainders.
pub(super) const fn is_narrow<T>() -> bool {
    size_of::<T>() == 4
}

pub(super) fn is_finite<T: Real>(vector: &[T; 3]) -> bool {
    vector.iter().all(|value| value.is_finite())
}

/// A vector in the run's type, and in float32 what that rounding left over.
#[derive(Clone, Copy)]
pub(super) struct Precise<T> {
    pub rounded: [T; 3],
    pub remainder: [f64; 3],
}

impl<T: Real> Precise<T> {
    #[inline]
    pub fn from(&self, origin: [f64; 3]) -> [f64; 3] {
        from_fn(|axis| self.rounded[axis].into() - origin[axis] + self.remainder[axis])
    }

    #[inline]
    pub fn value(&self) -> [f64; 3] {
        self.from([0.0; 3])
    }

    #[inline]
    pub fn advanced(&self, rate: [f64; 3], time: f64) -> Self {
        let old: [f64; 3] = self.rounded.map(Into::into);
        let change: [f64; 3] = from_fn(|axis| rate[axis] * time + self.remainder[axis]);
        let rounded = from_fn(|axis| T::from_f64(old[axis] + change[axis]));
        let remainder = |axis: usize| (old[axis] - rounded[axis].into()) + change[axis];
        Self { rounded, remainder: if is_narrow::<T>() { from_fn(remainder) } else { [0.0; 3] } }
    }
}

/// A [`Precise`] for each particle.
#[derive(Debug)]
pub(super) struct PreciseArray<T> {
    pub rounded: Buffer<[T; 3]>,
    /// Empty in float64.
    pub remainders: Buffer<[f64; 3]>,
}

impl<T: Real> PreciseArray<T> {
    pub fn zeros(device: &Device, count: usize) -> Result<Self> {
        Ok(Self { rounded: device.zeros(count)?, remainders: device.zeros(if is_narrow::<T>() { count } else { 0 })? })
    }

    /// For an array that has none yet.
    pub fn add_remainders(&mut self, remainders: &[[f64; 3]]) -> Result<()> {
        if is_narrow::<T>() {
            return self.remainders.write(remainders);
        }
        let mut rows = self.rounded.to_vec()?;
        let parts = rows.as_flattened_mut().iter_mut().zip(remainders.as_flattened());
        parts.for_each(|(value, &part)| *value = *value + T::from_f64(part));
        self.rounded.write(&rows)
    }

    /// Reads it on the CPU.
    pub fn reader(&self) -> Result<impl Fn(usize) -> Precise<T> + Sync> {
        let (rounded, remainders) = (self.rounded.as_slice()?, self.remainders.as_slice()?);
        Ok(|i: usize| Precise {
            rounded: rounded[i],
            remainder: if is_narrow::<T>() { remainders[i] } else { [0.0; 3] },
        })
    }
}

/// The point on an axis from which the solver sees positions between `lo` and `hi`: their middle if all are within a
/// factor of two, so that their differences from it are exact (Sterbenz), and otherwise zero.
pub(super) fn origin_within(lo: f64, hi: f64) -> f64 {
    let is_exact = (lo + hi).is_finite() && (hi <= 2.0 * lo || lo >= 2.0 * hi);
    if is_exact { f64::from((0.5 * (lo + hi)) as f32) } else { 0.0 }
}
