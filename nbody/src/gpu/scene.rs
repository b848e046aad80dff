//! Launches for `scene.cu`, and the arguments of `scene.cuh`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::data::StridedPositions;
use nearkin_kernels::{Arg, Buffer, Device, Grid, Program, Real, Result};
use nearkin_warp_prims::Scanner;

use super::HEADERS;
use crate::Field;
use crate::classes::MOST_EDGES;
use crate::frame::{Frame, Survey};
use crate::input::Input;
use crate::law::Law;
use crate::scene::{Cloud, Members, Scene};

static SCENE: Program = Program::new("scene.cu", include_str!("../../cuda/scene.cu"), HEADERS);

const THREADS: u32 = 256;
const SURVEY_THREADS: u32 = 512;
const SURVEY_BLOCKS_PER_MULTIPROCESSOR: usize = 2;

impl Law {
    pub(super) fn cuda_name(self) -> &'static str {
        match self {
            Self::Plummer => "nearkin::PLUMMER",
            Self::PlummerLarger => "nearkin::PLUMMER_LARGER",
            Self::PlummerMean => "nearkin::PLUMMER_MEAN",
            Self::SplineLarger => "nearkin::SPLINE_LARGER",
            Self::SplineMean => "nearkin::SPLINE_MEAN",
        }
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct CloudArg {
    bodies: u64,
    softenings: u64,
    ids: u64,
    pub count: u64,
}

impl CloudArg {
    pub fn new<T: Real>(cloud: &Cloud<T>) -> Self {
        let (bodies, softenings) = (cloud.bodies.address(), cloud.softenings.address_or_null());
        Self { bodies, softenings, ids: cloud.ids.address(), count: cloud.bodies.len() as u64 }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct OutputArg {
    accelerations: u64,
    potentials: u64,
    rows: u64,
    fault: u64,
    frame: Frame,
}

static_assertions::assert_eq_size!(OutputArg, [u64; 14]);

impl OutputArg {
    pub fn new<T: Real>(scene: &Scene<T>, out: &Field<T>, fault: u64) -> Self {
        let (accelerations, potentials) = (out.accelerations.address_or_null(), out.potentials.address_or_null());
        let rows = scene.targets.rows().map_or(0, Buffer::address);
        Self { accelerations, potentials, rows, fault, frame: scene.frame }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct InputArg {
    positions: StridedPositions<f32>,
    points: StridedPositions<f32>,
    masses: u64,
    softenings: u64,
    indices: u64,
    index_count: u64,
    takes_means: u64,
}

impl InputArg {
    fn new<T: Real>(input: &Input<T>) -> Self {
        Self {
            positions: bytemuck::cast(input.positions.raw()),
            points: input.points.map_or(Zeroable::zeroed(), |points| bytemuck::cast(points.raw())),
            masses: input.masses.address(),
            softenings: input.softenings.map_or(0, |lengths| lengths.address()),
            indices: input.indices.map_or(0, |indices| indices.address()),
            index_count: input.indices.map_or(0, |indices| indices.len() as u64),
            takes_means: input.law.is_mean().into(),
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MembersArg {
    count: u64,
    are_points: u64,
    selection: u64,
    order: u64,
    placed: StridedPositions<f32>,
}

pub(super) struct Stager {
    surveys: Buffer<Survey>,
    indices: Buffer<u32>,
    has_mass: Buffer<u8>,
    kept: Buffer<u64>,
    scanner: Scanner,
}

impl Stager {
    pub fn new(device: &Device) -> Self {
        Self {
            surveys: Buffer::new(device),
            indices: Buffer::new(device),
            has_mass: Buffer::new(device),
            kept: Buffer::new(device),
            scanner: Scanner::new(device),
        }
    }

    /// It waits.
    pub fn survey<T: Real>(&mut self, input: &Input<T>) -> Result<Survey> {
        let (device, longest) = (self.surveys.device().clone(), input.positions.len().max(input.target_count()));
        let grid = device.strided_grid(longest, SURVEY_THREADS, SURVEY_BLOCKS_PER_MULTIPROCESSOR);
        self.surveys.resize_for_overwrite(grid.blocks())?;
        // SAFETY: the input is resident and its lengths agree, and there is a survey for each block.
        unsafe {
            device.launch(
                &SCENE,
                &format!("survey<{}>", T::CUDA_NAME),
                grid,
                &[&InputArg::new(input), &self.surveys],
            )?
        };
        Ok(self.surveys.to_vec()?.into_iter().fold(Survey::EMPTY, Survey::joined))
    }

    pub fn list_sources<T: Real>(&mut self, input: &Input<T>, count: usize, out: &mut Buffer<u32>) -> Result<()> {
        let particles = input.positions.len();
        self.indices.resize_for_overwrite(particles)?;
        self.has_mass.resize_for_overwrite(particles)?;
        let (entry, grid) = (format!("flag_sources<{}>", T::CUDA_NAME), Grid::covering(particles, THREADS));
        // SAFETY: the input is resident, and both outputs were just sized.
        unsafe { out.device().launch(&SCENE, &entry, grid, &[&InputArg::new(input), &self.indices, &self.has_mass])? };
        self.scanner.compact(&self.indices, &self.has_mass, out, &mut self.kept)?;
        out.truncate(count);
        Ok(())
    }
}

pub(super) fn stage<T: Real>(
    input: &Input<T>,
    frame: &Frame,
    members: &Members<T>,
    cloud: &mut Cloud<T>,
) -> Result<()> {
    let arg = MembersArg {
        count: members.count as u64,
        are_points: members.are_points.into(),
        selection: members.selection.map_or(0, |selection| selection.address()),
        order: members.order.map_or(0, Buffer::address),
        placed: members.placed.map_or(Zeroable::zeroed(), |placed| bytemuck::cast(placed.raw())),
    };
    let (entry, grid) = (format!("stage<{}>", T::CUDA_NAME), Grid::covering(members.count, THREADS));
    let Cloud { bodies, softenings, ids } = &*cloud;
    // SAFETY: the survey found every index in range, an order is a permutation of the members, and the cloud is sized.
    unsafe {
        let args: &[&dyn Arg] = &[&InputArg::new(input), frame, &arg, bodies, &softenings.address_or_null(), ids];
        bodies.device().launch(&SCENE, &entry, grid, args)
    }
}

pub(super) fn classify<T: Real>(softenings: &Buffer<T>, edges: &[f64], out: &mut Buffer<u32>) -> Result<()> {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Edges([f64; MOST_EDGES + 1]);

    assert_eq!(softenings.len(), out.len());
    let mut padded = Edges([f64::INFINITY; MOST_EDGES + 1]);
    padded.0[..edges.len()].copy_from_slice(edges);
    let (entry, grid) = (format!("classify<{}>", T::CUDA_NAME), Grid::covering(out.len(), THREADS));
    // SAFETY: there is a class for each softening.
    unsafe { softenings.device().launch(&SCENE, &entry, grid, &[softenings, &(out.len() as u64), &padded, out]) }
}
