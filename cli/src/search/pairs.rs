//! Writes a list of pairs.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use nearkin_nbr_search::{Buffer, Edges, NeighborList, Real};

use super::advise;
use crate::particles::Precision;
use crate::write::{Array, Output, Values};
use crate::{grow, progress};

/// Writes a list that has shifts and distances. `way_out` is the advice for a lack of memory.
pub fn write<T: Real, const D: usize>(
    output: &Output,
    list: NeighborList<T, D>,
    precision: Precision,
    way_out: &str,
) -> Result<()>
where
    for<'a> &'a [T]: Into<Values<'a>>,
{
    progress::stage("listing the pairs");
    let mut edges = Edges::new(list.device());
    list.to_edges(&mut edges).map_err(|error| advise(error, way_out))?;
    drop(list);
    let (i, j) = (on_host(edges.i())?, on_host(edges.j())?);
    let shifts = on_host(edges.shifts().context("the list has no shifts")?)?;
    let distances = on_host(edges.distances().context("the list has no distances")?)?;
    let rounded = rounded(&distances, precision)?;
    let shift_columns = &["shift_a", "shift_b", "shift_c"][..D];
    let arrays = [
        Array { name: "i", components: &[], values: Values::I64(&i) },
        Array { name: "j", components: &[], values: Values::I64(&j) },
        Array { name: "shift", components: shift_columns, values: Values::I32(shifts.as_flattened()) },
        Array {
            name: "distance",
            components: &[],
            values: rounded.as_deref().map_or(distances[..].into(), Values::F32),
        },
    ];
    output.write(i.len(), &arrays)
}

/// The `distances` as `f32`, if they are wider than `precision`.
pub fn rounded<T: Real>(distances: &[T], precision: Precision) -> Result<Option<Vec<f32>>> {
    let round = |&distance: &T| {
        let distance: f64 = distance.into();
        ensure!(
            (distance as f32).is_finite() || distance.is_infinite(),
            "a distance is {distance:e}, which overflows the positions' f32; use --precision f64"
        );
        Ok(distance as f32)
    };
    (precision == Precision::F32 && size_of::<T>() == 8)
        .then(|| grow::try_collect(distances.iter().map(round)))
        .transpose()
}

/// A buffer's values, copied only if they are on a GPU.
pub fn on_host<T: bytemuck::Pod>(buffer: &Buffer<T>) -> Result<Cow<'_, [T]>> {
    Ok(if buffer.device().is_cpu() { buffer.as_slice()?.into() } else { buffer.to_vec()?.into() })
}
