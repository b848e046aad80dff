//! Keys, curve order and domains against their oracles, on every device.

#[macro_use]
extern crate nearkin_testkit;

mod curve;
mod domain;
mod encoder;
mod lattice;
mod order;

use nearkin_sfc::{Curve, ErrorKind, Key, Result};

const CURVES: [Curve; 2] = [Curve::Hilbert, Curve::Morton];

/// Calls a function that is generic over `<K, D>` with each key width and dimension.
macro_rules! for_each_key_and_dimension {
    ($check:ident $arguments:tt) => {
        $check::<u32, 1> $arguments?;
        $check::<u32, 2> $arguments?;
        $check::<u32, 3> $arguments?;
        $check::<u64, 1> $arguments?;
        $check::<u64, 2> $arguments?;
        $check::<u64, 3> $arguments?;
        $check::<u128, 1> $arguments?;
        $check::<u128, 2> $arguments?;
        $check::<u128, 3> $arguments?;
    };
}
use for_each_key_and_dimension;

fn widen<K: Key>(key: K) -> u128 {
    key.to_u128().unwrap()
}

fn widen_all<K: Key>(keys: Vec<K>) -> Vec<u128> {
    keys.into_iter().map(widen).collect()
}

/// The message of an error that must be about invalid input.
#[track_caller]
fn refusal<V>(result: Result<V>) -> String {
    let error = result.err().expect("the call must fail");
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    error.to_string()
}

nearkin_testkit::main!();
