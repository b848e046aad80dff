//! The words that stand for the variants of an enum.

use nearkin::dynamic::{Law, Precision};
use nearkin::nbody::{Combine, Method};
use nearkin::nbr_search::Rule;
use nearkin::pairlist::Mixing;
use nearkin::sfc::Curve;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// A variant that Python gives as a string.
pub struct Word<T>(pub T);

macro_rules! words {
    ($($enum:ident { $($word:literal => $variant:ident),* })*) => {
        $(impl FromPyObject<'_, '_> for Word<$enum> {
            type Error = PyErr;

            fn extract(word: Borrowed<PyAny>) -> PyResult<Self> {
                match word.extract::<&str>()? {
                    $($word => Ok(Self($enum::$variant)),)*
                    other => Err(PyValueError::new_err(format!("{other:?} is no {}", stringify!($enum)))),
                }
            }
        })*
    };
}

words! {
    Precision { "float32" => F32, "float64" => F64 }
    Rule { "target" => Target, "source" => Source, "mean" => Mean, "max" => Max, "sum" => Sum }
    Method { "auto" => Auto, "direct" => Direct, "tree" => Tree }
    Law { "plummer" => Plummer, "spline" => Spline }
    Combine { "larger" => Larger, "mean" => Mean }
    Mixing { "lorentz-berthelot" => LorentzBerthelot, "geometric" => Geometric }
    Curve { "hilbert" => Hilbert, "morton" => Morton }
}
