//! rayon's parallel comparison sort.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;

use crate::{Peer, clock};

/// Sorts `keys` with their indices, as one array of pairs.
pub fn time(keys: &[u64], runs: Option<usize>) -> Result<Peer> {
    let mut pairs = Vec::new();
    let times = clock::repeat(runs, || {
        keys.par_iter().enumerate().map(|(index, &key)| (key, index as u32)).collect_into_vec(&mut pairs);
        let start = Instant::now();
        black_box(&mut pairs).par_sort_unstable_by_key(|&(key, _)| key);
        Ok(start.elapsed())
    })?;
    Ok(Peer { name: "rayon par_sort_unstable".to_owned(), ms: times.median })
}
