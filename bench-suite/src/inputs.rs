//! Seeded inputs, made on all cores and shared between rows.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use nearkin_kernels::{Pod, Real};
use nearkin_testkit::{self as testkit, Rng};
use rayon::prelude::*;

/// Values with one seed. It is fixed, so that inputs do not depend on the number of threads.
const CHUNK: usize = 1 << 14;

/// The inputs that rows have asked for so far.
#[derive(Default)]
pub struct Inputs {
    made: HashMap<(String, TypeId, usize), Arc<dyn Any + Send + Sync>>,
}

/// Points on the host.
pub(crate) type Points<T> = Arc<Vec<[T; 3]>>;

impl Inputs {
    /// Points spread evenly over the unit cube.
    pub(crate) fn uniform<T: Real>(&mut self, count: usize) -> Points<T> {
        self.shared("uniform".to_owned(), count, || generate(count, 1, testkit::uniform))
    }

    /// A Plummer sphere with scale radius 1, cut at 100.
    pub(crate) fn plummer<T: Real>(&mut self, count: usize) -> Points<T> {
        self.shared("plummer".to_owned(), count, || generate(count, 1, testkit::plummer))
    }

    /// What `make` gave the first time that a row asked for this name, type and count.
    pub(crate) fn shared<V: Any + Send + Sync>(
        &mut self,
        name: String,
        count: usize,
        make: impl FnOnce() -> V,
    ) -> Arc<V> {
        let value = self.made.entry((name, TypeId::of::<V>(), count)).or_insert_with(|| Arc::new(make()));
        Arc::clone(value).downcast().expect("the key names the type")
    }
}

/// `count` independent values, from a generator that takes a count and a seed.
pub(crate) fn generate<V: Pod + Send>(count: usize, seed: u32, make: impl Fn(usize, u64) -> Vec<V> + Sync) -> Vec<V> {
    let mut values = vec![V::zeroed(); count];
    values.par_chunks_mut(CHUNK).enumerate().for_each(|(index, chunk)| {
        let seed = Rng::new(u64::from(seed) << 32 | index as u64).next_u64();
        chunk.copy_from_slice(&make(chunk.len(), seed));
    });
    values
}

/// As [`generate`], one value at a time.
pub(crate) fn draw<V: Pod + Send>(count: usize, seed: u32, next: impl Fn(&mut Rng) -> V + Sync) -> Vec<V> {
    generate(count, seed, |count, seed| {
        let mut rng = Rng::new(seed);
        (0..count).map(|_| next(&mut rng)).collect()
    })
}

/// Indices below `count` to check: all of them if there are at most `most`, or else both ends and a random choice.
pub(crate) fn sample(count: usize, most: usize) -> Vec<usize> {
    if count <= most {
        return (0..count).collect();
    }
    let mut rng = Rng::new(count as u64);
    [0, count - 1].into_iter().chain((2..most).map(|_| rng.below(count))).collect()
}
