//! Writes a list of pairs.

use std::borrow::Cow;

use anyhow::{Context, Result};
use nearkin_nbr_search::{Buffer, Edges, NeighborList, Real};

use super::advise;
use crate::write::{Array, Output, Values};

/// Writes a list that has shifts and distances. `way_out` is the advice for a lack of memory.
pub fn write<T: Real, const D: usize>(output: &Output, list: NeighborList<T, D>, way_out: &str) -> Result<()>
where
    for<'a> &'a [T]: Into<Values<'a>>,
{
    let mut edges = Edges::new(list.device());
    list.to_edges(&mut edges).map_err(|error| advise(error, way_out))?;
    drop(list);
    let (i, j) = (on_host(edges.i())?, on_host(edges.j())?);
    let shifts = on_host(edges.shifts().context("the list has no shifts")?)?;
    let distances = on_host(edges.distances().context("the list has no distances")?)?;
    let shift_columns = &["shift_a", "shift_b", "shift_c"][..D];
    let arrays = [
        Array { name: "i", components: &[], values: Values::I64(&i) },
        Array { name: "j", components: &[], values: Values::I64(&j) },
        Array { name: "shift", components: shift_columns, values: Values::I32(shifts.as_flattened()) },
        Array { name: "distance", components: &[], values: distances[..].into() },
    ];
    output.write(i.len(), &arrays)
}

/// A buffer's values, copied only if they are on a GPU.
pub fn on_host<T: bytemuck::Pod>(buffer: &Buffer<T>) -> Result<Cow<'_, [T]>> {
    Ok(if buffer.device().is_cpu() { buffer.as_slice()?.into() } else { buffer.to_vec()?.into() })
}
