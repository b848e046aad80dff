//! Launches and buffers.

mod cells;
mod direct;
mod lists;
mod scene;
mod tree;
mod tuning;

use nearkin_kernels::data::POSITIONS_HEADER;
use nearkin_kernels::{Buffer, Device, Header, Real, Result};
use nearkin_octree::WALK_HEADER;
use nearkin_warp_prims::headers::GRID_HEADER;

use crate::Field;
use crate::accuracy::{Aim, Sample};
use crate::frame::{Frame, Survey};
use crate::input::Input;
use crate::scene::{Cloud, Members, Scene};
use crate::solver::{Direct, Solver};

const HEADERS: &[Header] = &[
    Header::new(
        "nearkin/scene.cuh",
        include_str!("../../cuda/scene.cuh"),
        &[WALK_HEADER, POSITIONS_HEADER, GRID_HEADER],
    ),
    Header::new("nearkin/law.cuh", include_str!("../../cuda/law.cuh"), &[]),
    Header::new("nearkin/audit.cuh", include_str!("../../cuda/audit.cuh"), &[]),
    Header::new("nearkin/series.cuh", include_str!("../../cuda/series.cuh"), &[]),
    Header::new("nearkin/cells.cuh", include_str!("../../cuda/cells.cuh"), &[]),
    Header::new("nearkin/lists.cuh", include_str!("../../cuda/lists.cuh"), &[]),
    Header::new("nearkin/rule.cuh", include_str!("../../cuda/rule.cuh"), &[]),
];

const WARP_SIZE: usize = 32;

pub(crate) struct Gpu<T> {
    stager: scene::Stager,
    direct: direct::DirectSums,
    tree: tree::Multipoles<T>,
}

impl<T: Real> Gpu<T> {
    pub fn new(device: &Device) -> Self {
        let (stager, direct) = (scene::Stager::new(device), direct::DirectSums::new(device));
        Self { stager, direct, tree: tree::Multipoles::new(device) }
    }
}

impl<T: Real> Solver<T> for Gpu<T> {
    fn bucket_size(&self, sources: usize, members: usize) -> u32 {
        tuning::bucket_size(sources, members)
    }

    fn least_series_distance2(&self) -> f64 {
        tuning::least_series_distance2::<T>()
    }

    fn survey(&mut self, input: &Input<T>) -> Result<Survey> {
        self.stager.survey(input)
    }

    fn list_sources(&mut self, input: &Input<T>, count: usize, out: &mut Buffer<u32>) -> Result<()> {
        self.stager.list_sources(input, count, out)
    }

    fn stage(&self, input: &Input<T>, frame: &Frame, members: &Members<T>, cloud: &mut Cloud<T>) -> Result<()> {
        scene::stage(input, frame, members, cloud)
    }

    fn classify(&self, softenings: &Buffer<T>, edges: &[f64], out: &mut Buffer<u32>) -> Result<()> {
        scene::classify(softenings, edges, out)
    }

    fn direct(&mut self, scene: &Scene<T>, kind: Direct, out: &mut Field<T>) -> Result<()> {
        self.direct.sum(scene, kind, out)
    }

    fn audit_direct(&mut self, scene: &Scene<T>, count: usize, out: &Field<T>) -> Result<Vec<Sample>> {
        self.direct.audit(scene, count, out)
    }

    fn tree(&mut self, scene: &Scene<T>, aim: &Aim, out: &mut Field<T>) -> Result<Vec<Sample>> {
        self.tree.pass(scene, aim, out)
    }
}
