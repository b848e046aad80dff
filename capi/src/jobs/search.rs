//! A neighbor search.

use std::mem::MaybeUninit;

use nearkin::dynamic::{Array, Element, PairOutputs, Precision, Search, Targets};
use nearkin::kernels::host::reserve;
use nearkin::nbr_search::{Groups, Method};
use nearkin::{Cause, Result};

use super::query::nearkin_query;
use super::reals;
use crate::arguments::array::nearkin_array;
use crate::arguments::cell::{self, nearkin_cell};
use crate::arguments::{Call, Flag, Numbers, count, count_if_any};
use crate::device::nearkin_device;
use crate::status::{free, give, given, guard, make, nearkin_status};

/// Particles that are sorted for queries, and the list of the last run. Keep it between steps, for its memory.
pub struct nearkin_search {
    device: nearkin_device,
    /// The first update makes it.
    typed: Option<Typed>,
}

struct Typed {
    precision: Precision,
    dimensions: usize,
    search: Search,
    groups: Groups,
    /// Which quantities the list has, if the last query was a run that worked.
    kept: Option<[bool; 5]>,
}

/// Room for the quantities that you want of each pair, one pair a row.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct nearkin_pairs {
    /// The target.
    pub i: nearkin_array,
    /// Its neighbor.
    pub j: nearkin_array,
    /// The shift, in cell vectors.
    pub shifts: nearkin_array,
    /// The vector from i to j, with that shift.
    pub vectors: nearkin_array,
    /// Its length.
    pub distances: nearkin_array,
    /// Each target's number of neighbors, one target a row.
    pub counts: nearkin_array,
    /// Unless it is 0, an export gives each target one row with this many pairs, and there is no `i`. A short one ends in
    /// a `j` of "none", infinite distances and zeros.
    pub width: i64,
}

impl nearkin_pairs {
    fn quantities(&self) -> [&nearkin_array; 5] {
        [&self.i, &self.j, &self.shifts, &self.vectors, &self.distances]
    }

    /// Room for `rows` of this many `pairs` each.
    fn outputs<'a>(&self, call: &'a Call, typed: &Typed, rows: usize, pairs: usize) -> Result<PairOutputs<'a>> {
        let (one, each_axis) = ([rows, pairs], [rows, pairs.saturating_mul(typed.dimensions)]);
        let either = call.optional(&self.j, "j", Call::layout)?.or(call.optional(&self.i, "i", Call::layout)?);
        let ends =
            Numbers::Indices(either.filter(|ends| ends.holds_integers()).map_or(Element::I32, |ends| ends.element));
        Ok(PairOutputs::new()
            .i(call.wanted(&self.i, "i", one, ends)?)
            .j(call.wanted(&self.j, "j", one, ends)?)
            .shifts(call.wanted(&self.shifts, "shifts", each_axis, Numbers::Integers(Element::I32))?)
            .vectors(call.wanted(&self.vectors, "vectors", each_axis, reals(typed.precision))?)
            .distances(call.wanted(&self.distances, "distances", one, reals(typed.precision))?))
    }

    fn write_counts(&self, call: &Call, search: &Search) -> Result<()> {
        let out = call.wanted(&self.counts, "counts", [search.rows(), 1], Numbers::Integers(Element::I32))?;
        out.map_or(Ok(()), |out| out.copy_from(search.counts()))
    }
}

/// Gives the search its `positions` through `update`. After an error it has no particles.
fn update(
    search: Option<&mut nearkin_search>,
    positions: &nearkin_array,
    update: impl FnOnce(&Call, &mut Search, Array) -> Result<()> + Send,
) -> nearkin_status {
    guard(|| {
        let nearkin_search { device, typed } = given(search, "search")?;
        let updated = device.call(|call| {
            let positions = call.positions(positions, "positions")?;
            let (precision, dimensions) = (positions.precision()?, positions.columns());
            let typed = match typed.take().filter(|old| (old.precision, old.dimensions) == (precision, dimensions)) {
                Some(old) => typed.insert(old),
                None => {
                    let search = Search::new(call.device, precision, dimensions, Method::Auto)?;
                    typed.insert(Typed { precision, dimensions, search, groups: Groups::new(call.device), kept: None })
                }
            };
            update(call, &mut typed.search, positions)
        });
        updated.inspect_err(|_| *typed = None)
    })
}

/// Does `work` with a search that has its particles.
fn ask(
    search: Option<&mut nearkin_search>,
    work: impl FnOnce(&Call, &mut Typed) -> Result<()> + Send,
) -> nearkin_status {
    guard(|| {
        let nearkin_search { device, typed } = given(search, "search")?;
        let unready = || Cause::NotReady.error("search", "the search has no particles; update it");
        device.call(|call| work(call, typed.as_mut().ok_or_else(unready)?))
    })
}

/// A search that has no particles until it is updated.
#[unsafe(no_mangle)]
pub extern "C" fn nearkin_search_new(
    device: Option<&nearkin_device>,
    out: Option<&mut MaybeUninit<*mut nearkin_search>>,
) -> nearkin_status {
    make(out, || Ok(nearkin_search { device: given(device, "device")?.clone(), typed: None }))
}

/// Copies new positions: 1 to 3 columns of either precision. On a GPU, the next query may be the one to report a bad one.
#[unsafe(no_mangle)]
pub extern "C" fn nearkin_search_update(
    search: Option<&mut nearkin_search>,
    positions: nearkin_array,
    cell: Option<&nearkin_cell>,
) -> nearkin_status {
    update(search, &positions, |_, search, positions| search.update(positions, &cell::cell(cell, positions.columns())?))
}

/// The same for many `systems` at once. `batch` has the system of each particle, and `cells` one for each system or is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nearkin_search_update_batch(
    search: Option<&mut nearkin_search>,
    positions: nearkin_array,
    batch: nearkin_array,
    cells: *const nearkin_cell,
    systems: i64,
) -> nearkin_status {
    let given = count(systems, "systems").map(|systems| {
        // SAFETY: unless the pointer is null, the caller has that many cells there.
        (systems, if cells.is_null() { &[][..] } else { unsafe { std::slice::from_raw_parts(cells, systems) } })
    });
    update(search, &positions, |call, search, positions| {
        let ((systems, given), mut cells) = (given?, Vec::new());
        reserve(&mut cells, systems)?;
        for system in 0..systems {
            cells.push(cell::cell(given.get(system), positions.columns()).map_err(|error| error.at(system as u64))?);
        }
        search.update_batch(positions, call.indices(&batch, "batch")?, &cells)
    })
}

/// Finds the pairs of a query, keeps them for the export, and gives their number.
#[unsafe(no_mangle)]
pub extern "C" fn nearkin_search_run(
    search: Option<&mut nearkin_search>,
    query: Option<&nearkin_query>,
    pairs: Option<&mut MaybeUninit<i64>>,
) -> nearkin_status {
    ask(search, |call, Typed { search, kept, .. }| {
        *kept = None;
        let query = given(query, "query")?;
        let read = query.read(call)?.shifts(query.with_shifts.is_set()).vectors(query.with_vectors.is_set());
        search.run(&read.distances(query.with_distances.is_set()))?;
        let flags = [Flag(1), Flag(1), query.with_shifts, query.with_vectors, query.with_distances];
        *kept = Some(flags.map(|flag| flag.is_set() && !query.counts_only.is_set()));
        give(pairs, search.pairs() as i64);
        Ok(())
    })
}

/// Writes the pairs of the last run, in ascending order of their targets. Each array has exactly the size of its result.
#[unsafe(no_mangle)]
pub extern "C" fn nearkin_search_export(
    search: Option<&mut nearkin_search>,
    out: Option<&nearkin_pairs>,
) -> nearkin_status {
    ask(search, |call, typed| {
        let kept = typed.kept.ok_or_else(|| Cause::NotReady.error("search", "the search has no list; run a query"))?;
        let out = given(out, "out")?;
        if let Some(k) = (0..kept.len()).find(|&k| out.quantities()[k].is_given() && !kept[k]) {
            let name = ["i", "j", "shifts", "vectors", "distances"][k];
            let way_out = if kept[0] { format!("set `with_{name}`") } else { "unset `counts_only`".into() };
            return Err(Cause::Conflict.error(name, format!("the query has not kept `{name}`; {way_out} in it")));
        }
        let width = count_if_any(out.width, "width")?;
        let rows = width.map_or(typed.search.pairs() as usize, |_| typed.search.rows());
        let outputs = out.outputs(call, typed, rows, width.unwrap_or(1))?;
        out.write_counts(call, &typed.search)?;
        match out.quantities().into_iter().any(nearkin_array::is_given) {
            true => typed.search.export(outputs.width(width)),
            false => Ok(()),
        }
    })
}

/// Searches straight into arrays with room to spare, which is faster than a run and an export. They have the same rows.
///
/// It gives the number of pairs, which are at their start. If they lack room it fails, and still gives that number.
#[unsafe(no_mangle)]
pub extern "C" fn nearkin_search_edges(
    search: Option<&mut nearkin_search>,
    query: Option<&nearkin_query>,
    out: Option<&nearkin_pairs>,
    pairs: Option<&mut MaybeUninit<i64>>,
) -> nearkin_status {
    let pairs = pairs.map(|pairs| pairs.write(0));
    ask(search, |call, typed| {
        typed.kept = None;
        let (query, out) = (given(query, "query")?, given(out, "out")?);
        let first = out.quantities().into_iter().find(|array| array.is_given());
        let Some(first) = first.filter(|_| out.width == 0 && !query.counts_only.is_set()) else {
            return Err(Cause::Conflict.error("out", "edges are pairs, one a row; for counts or a width, use a run"));
        };
        let room = count(first.rows, "out")?;
        let outputs = out.outputs(call, typed, room, 1)?;
        let query = (query.read(call)?.ordered(!query.unordered.is_set() || out.counts.is_given()))
            .shifts(out.shifts.is_given())
            .vectors(out.vectors.is_given())
            .distances(out.distances.is_given());
        let has_room = typed.search.edges(&query, outputs)?;
        let found = typed.search.pairs() as usize;
        pairs.into_iter().for_each(|pairs| *pairs = found as i64);
        // An array with no rows counts as one that is not wanted, and so as one that has room.
        if !has_room || found > room {
            let message = format!("there are {found} pairs, and the arrays have {room} rows; give them more");
            return Err(Cause::WrongLength.error("out", message));
        }
        call.finish(found).and_then(|()| out.write_counts(call, &typed.search))
    })
}

/// Counts the pairs, each once, between each two of the ascending `edges`. `counts` is of NEARKIN_INT64.
#[unsafe(no_mangle)]
pub extern "C" fn nearkin_search_histogram(
    search: Option<&mut nearkin_search>,
    edges: nearkin_array,
    counts: nearkin_array,
) -> nearkin_status {
    ask(search, |call, Typed { search, .. }| {
        let found = search.histogram(&call.host_reals(&edges, "edges")?, &Targets::new())?;
        call.output(&counts, "counts", [found.len(), 1], Numbers::Exactly(Element::I64))?.copy_from_slice(&found)
    })
}

/// Gives each particle its friends-of-friends `group`, by falling size, or "none" if that is under `min_size`. It also
/// gives the number of groups.
#[unsafe(no_mangle)]
pub extern "C" fn nearkin_search_groups(
    search: Option<&mut nearkin_search>,
    cutoff: f64,
    min_size: i64,
    group: nearkin_array,
    groups: Option<&mut MaybeUninit<i64>>,
) -> nearkin_status {
    ask(search, |call, Typed { search, groups: found, .. }| {
        let out = call.output(&group, "group", [search.particle_count(), 1], Numbers::Indices(Element::I32))?;
        search.groups(cutoff, count(min_size, "min_size")?, found)?;
        give(groups, found.sizes().len() as i64);
        out.copy_from(found.labels())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn nearkin_search_free(search: Option<Box<nearkin_search>>) {
    free(search);
}
