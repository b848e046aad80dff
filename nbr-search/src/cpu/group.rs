//! Nearby targets that share one walk and one frame. Mirrors `group.cuh`.

use std::array::from_fn;

use nearkin_kernels::Real;
use nearkin_kernels::internal::Fault;

use super::frame::{Corners, Frame, larger, tiny_length};
use super::job::{Job, Target};
use super::tiles::Probe;
use crate::fault::{TOO_MANY_IMAGES, fault};

/// The most targets in a group.
pub(super) const GROUP_SIZE: usize = 128;
/// The most targets in a team: a part of a group that culls the group's candidates again, against its smaller box.
pub(super) const TEAM_SIZE: usize = 16;

/// Targets of one system.
#[derive(Debug)]
pub(super) struct Group<'a, T> {
    pub job: &'a Job<'a, T>,
    pub targets: &'a [Target<T>],
    pub probes: [Probe; GROUP_SIZE],
    pub corners: Corners<T>,
    /// The largest of the targets' own.
    pub radius: T,
    pub frame: Frame<T>,
    /// The first and the last image in reach, on each axis.
    pub images: [[i32; 3]; 2],
}

impl<'a, T: Real> Group<'a, T> {
    pub fn new(job: &'a Job<T>, targets: &'a [Target<T>]) -> Result<Self, Fault> {
        let (mut corners, mut radius) = ([targets[0].position; 2], 0.0);
        for target in targets {
            for (k, &coordinate) in target.position.iter().enumerate() {
                corners[0][k] = if coordinate < corners[0][k] { coordinate } else { corners[0][k] };
                corners[1][k] = larger(coordinate, corners[1][k]);
            }
            radius = larger(radius, target.radius);
        }
        let (radius, mut probes) = (T::from_f64(radius), [Probe::default(); GROUP_SIZE]);
        let frame = Frame::new(corners, radius);
        probes.iter_mut().zip(targets).for_each(|(probe, target)| *probe = Probe::new(job, &frame, target));

        let mut images = [[0; 3]; 2];
        if let Some(lattice) = job.lattices.get(targets[0].system) {
            let near = |target: &Target<T>| {
                let reach = job.reach_of(target.radius, target.system) + tiny_length::<f64>();
                lattice.images_near(target.position, reach, job.most_wraps)
            };
            images = near(&targets[0]);
            for [first, last] in targets[1..].iter().map(near) {
                images = [from_fn(|k| images[0][k].min(first[k])), from_fn(|k| images[1][k].max(last[k]))];
            }
            if lattice.count_images(images).is_none() {
                let to_blame = |target: &&Target<T>| (lattice.count_images(near(target)).is_some(), target.row);
                return Err(fault(TOO_MANY_IMAGES, targets.iter().min_by_key(to_blame).map_or(0, |target| target.row)));
            }
        }
        Ok(Self { job, targets, probes, corners, radius, frame, images })
    }
}
