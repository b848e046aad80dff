//! Launches for `sums.cuh`, compiled around a user's function, and for `fields.cu`.

use std::any::TypeId;
use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::{Arg, Buffer, Device, Grid, Program, Real, Result};
use nearkin_octree::layout::Point;

use super::job::Job;
use super::schedule::{DEFERRED_UNITS, GROUP_UNITS, group_count, is_general, parts_for, variant, warp_grid};
use super::{HEADERS, THREADS, WARP_SIZE};
use crate::PairFunction;
use crate::function::{FieldArray, ResidentData, Tables, cuda_source, parameters_arg};
use crate::plan::{Outcome, Plan, SourceRadii};

static FIELDS: Program = Program::new("fields.cu", include_str!("../../cuda/fields.cu"), HEADERS);

/// These mirror `sums.cuh` and `fields.cu`.
const WARPS: usize = 2;
const MAX_COLUMNS: usize = 16;
/// A warp stages as many tiles of candidates as fit these bytes of shared memory.
const STAGED_BYTES: usize = 4608;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Columns {
    words: [u64; MAX_COLUMNS],
    widths: [u32; MAX_COLUMNS],
    count: u32,
    first_word: u32,
    record_words: u32,
    unused: u32,
}

#[derive(Clone, Copy)]
enum Entry {
    Particle,
    TargetedParticle,
    Point,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SumArrays {
    source_fields: u64,
    target_fields: u64,
    lost: u64,
    sums: u64,
    tables: [u64; 8],
}

#[derive(Debug)]
pub(super) struct Scratch<T> {
    /// The program of each function so far.
    programs: HashMap<TypeId, Program>,
    source_fields: Buffer<u32>,
    target_fields: Buffer<u32>,
    lost: Buffer<Point<T>>,
}

impl<T: Real> Scratch<T> {
    pub fn new(device: &Device) -> Self {
        let (source_fields, target_fields) = (Buffer::new(device), Buffer::new(device));
        Self { programs: HashMap::new(), source_fields, target_fields, lost: Buffer::new(device) }
    }

    /// Puts `data`, whose records have this many words, in curve order. `job` is that of `plan`, with a tally.
    fn arrange<const D: usize>(
        &mut self,
        plan: &Plan<T, D>,
        job: &Job,
        (data, are_points): (&ResidentData<T>, bool),
        words: usize,
    ) -> Result<SumArrays> {
        let (particles, targets) = (plan.sources.len(), plan.targets().len());
        pack::<T>(job, &data.fields, (Entry::Particle, particles), &mut self.source_fields)?;
        match (&plan.own_targets, are_points) {
            (None, _) => {}
            (_, false) => pack::<T>(job, &data.fields, (Entry::TargetedParticle, targets), &mut self.target_fields)?,
            _ if data.target_fields.is_empty() => self.target_fields.resize_filled(targets * words, 0)?,
            _ => pack::<T>(job, &data.target_fields, (Entry::Point, targets), &mut self.target_fields)?,
        }
        if plan.space.is_periodic() {
            self.lost.resize_for_overwrite(particles)?;
            let (entry, grid) = (format!("find_losses<{}>", T::CUDA_NAME), Grid::covering(particles, THREADS));
            // SAFETY: the particles have a tree, and the output was just sized.
            unsafe { self.lost.device().launch(&FIELDS, &entry, grid, &[job, &self.lost])? };
        }
        Ok(SumArrays {
            source_fields: self.source_fields.address(),
            target_fields: if plan.own_targets.is_some() { &self.target_fields } else { &self.source_fields }.address(),
            lost: self.lost.address(),
            sums: 0,
            tables: bytemuck::cast(Tables::new(&data.tables)),
        })
    }
}

fn pack<T: Real>(
    job: &Job,
    columns: &[FieldArray],
    (kind, count): (Entry, usize),
    records: &mut Buffer<u32>,
) -> Result<()> {
    let record_words: usize = columns.iter().map(|column| column.width).sum();
    records.resize_for_overwrite(count * record_words)?;
    let mut arg = Columns { record_words: record_words as u32, ..Columns::zeroed() };
    for some in columns.chunks(MAX_COLUMNS) {
        for (k, column) in some.iter().enumerate() {
            (arg.words[k], arg.widths[k]) = (column.words.address(), column.width as u32);
        }
        arg.count = some.len() as u32;
        let (entry, grid) = (format!("pack_fields<{}>", T::CUDA_NAME), Grid::covering(count, THREADS));
        // SAFETY: both clouds have trees, each column has the entries that this kind reads, and `records` was sized.
        unsafe { records.device().launch(&FIELDS, &entry, grid, &[job, &arg, &(kind as u32), records])? };
        arg.first_word += arg.widths[..some.len()].iter().sum::<u32>();
    }
    Ok(())
}

/// `data` comes with whether the targets are separate points, and `out` has a row for each target. It waits once.
pub(crate) fn sum<T: Real, const D: usize, F: PairFunction<T>>(
    plan: &Plan<T, D>,
    radii: &mut SourceRadii<T>,
    scratch: &mut super::Scratch<T>,
    function: &F,
    data: (&ResidentData<T>, bool),
    out: &mut Buffer<F::Sums>,
) -> Result<Outcome> {
    let (device, field_bytes) = (plan.device(), size_of::<F::Fields>());
    let mut job = scratch.schedule.begin(plan, radii)?;
    scratch.schedule.allow_deferring(plan, &mut job)?;
    let arrays = SumArrays { sums: out.address(), ..scratch.sums.arrange(plan, &job, data, field_bytes / 4)? };
    let program = scratch.sums.programs.entry(TypeId::of::<F>()).or_insert_with(|| {
        Program::from_string("sums.cu", format!("#include \"nearkin/sums.cuh\"\n{}", cuda_source::<T, F>()), HEADERS)
    });

    let tiles = (STAGED_BYTES / (WARP_SIZE * (size_of::<Point<T>>() + field_bytes))).max(1);
    let template = format!("<{}, user::Function>", variant(plan, is_general(plan), tiles, "FOR_VISIT", false));
    let (parameters, grid) = (parameters_arg(function), warp_grid(group_count(plan), WARPS));
    let task = device.task(GROUP_UNITS + DEFERRED_UNITS);
    let (outcome, deferred) = task.part(GROUP_UNITS, || {
        job.watch = task.watch()?;
        let entry = format!("nearkin::sum_groups{template}");
        // SAFETY: the arrays are whole and in curve order, the source checks the sizes of the user's types, and the
        // function's implementer vouches for the rest.
        unsafe { device.launch(program, &entry, grid, &[&job, parameters, &arrays])? };
        scratch.schedule.wait(plan)
    })?;
    if deferred == 0 {
        return Ok(outcome);
    }
    let parts = parts_for(device, deferred);
    (job.parts, job.watch) = (parts as u32, task.watch()?);
    let args: &[&dyn Arg] = &[&job, parameters, &arrays, &(deferred as u32)];
    // SAFETY: as above, and that many groups were deferred.
    unsafe {
        device.launch(program, &format!("nearkin::sum_parts{template}"), warp_grid(deferred * parts, WARPS), args)?
    };
    // A deferred group meets its images only now, and may find them too many.
    Ok(scratch.schedule.wait(plan)?.0)
}
