//! The kinds of direct sum.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Summation {
    /// Each pair once. The targets are the sources.
    Symmetric,
    /// Each target sums its sources in a fixed order.
    OneSided,
    /// As `OneSided`, in float64 whatever the type of the input.
    Wide,
}
