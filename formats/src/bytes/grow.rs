//! Vectors whose length the input decides. A lack of memory is an error.

use nearkin_kernels::host;

use crate::error::{Cause, Result, error};

/// Makes room for `more` values.
#[inline]
pub fn reserve<V>(values: &mut Vec<V>, more: usize) -> Result<()> {
    host::reserve(values, more).map_err(|error| error!(Cause::OutOfMemory, "{error}"))
}

#[inline]
pub fn push<V>(values: &mut Vec<V>, value: V) -> Result<()> {
    reserve(values, 1)?;
    values.push(value);
    Ok(())
}

/// The values of `items`, or the first error among them.
pub fn try_collect<V>(mut items: impl Iterator<Item = Result<V>>) -> Result<Vec<V>> {
    let mut values = Vec::new();
    reserve(&mut values, items.size_hint().0)?;
    items.try_for_each(|item| push(&mut values, item?))?;
    Ok(values)
}

pub fn collect<V>(items: impl Iterator<Item = V>) -> Result<Vec<V>> {
    try_collect(items.map(Ok))
}
