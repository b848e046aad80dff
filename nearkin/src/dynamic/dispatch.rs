//! From a precision and a number of dimensions to types.
//!
//! An object holds its typed one in an enum with a variant for each type. A macro repeats one expression for every
//! variant, and the compiler infers the types in each copy. The search, which has both parameters, nests the two enums.

use nearkin_kernels::{Cause, Error};

/// The type of the coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    /// `f32`.
    F32,
    /// `f64`.
    F64,
}

#[derive(Debug)]
pub enum ByPrecision<Single, Double> {
    F32(Single),
    F64(Double),
}

#[derive(Debug)]
pub enum ByDimensions<One, Two, Three> {
    One(One),
    Two(Two),
    Three(Three),
}

/// `new precision => value` makes a [`ByPrecision`], and `object, typed => result` uses one.
macro_rules! by_precision {
    (new $precision:expr => $value:expr) => {
        match $precision {
            $crate::dynamic::dispatch::Precision::F32 => ByPrecision::F32($value),
            $crate::dynamic::dispatch::Precision::F64 => ByPrecision::F64($value),
        }
    };
    ($object:expr, $typed:pat => $result:expr) => {
        match $object {
            ByPrecision::F32($typed) => $result,
            ByPrecision::F64($typed) => $result,
        }
    };
}

/// The same for a [`ByDimensions`]. Making one returns an error from the function, unless there are 1 to 3.
macro_rules! by_dimensions {
    (new $dimensions:expr => $value:expr) => {
        match $dimensions {
            1 => ByDimensions::One($value),
            2 => ByDimensions::Two($value),
            3 => ByDimensions::Three($value),
            other => return Err($crate::dynamic::dispatch::bad_dimensions(other)),
        }
    };
    ($object:expr, $typed:pat => $result:expr) => {
        match $object {
            ByDimensions::One($typed) => $result,
            ByDimensions::Two($typed) => $result,
            ByDimensions::Three($typed) => $result,
        }
    };
}

pub(crate) use {by_dimensions, by_precision};

pub fn bad_dimensions(dimensions: usize) -> Error {
    Cause::OutOfRange.error("dimensions", format!("there are {dimensions} dimensions; a position has 1, 2 or 3"))
}
