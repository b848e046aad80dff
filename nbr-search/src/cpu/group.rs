//! Nearby targets that share one walk and one frame. Mirrors `group.cuh`.

use std::array::from_fn;

use nearkin_kernels::Real;
use nearkin_kernels::data::Fault;
use nearkin_sfc::space::Lattice;

use super::frame::{Corners, Frame, larger, tiny_length};
use super::job::{Job, Target};
use super::progress::Pace;
use super::tiles::Probe;
use crate::fault::{TOO_MANY_IMAGES, fault};

/// The most targets in a group.
pub(super) const GROUP_SIZE: usize = 128;
/// The most targets in a team: a part of a group that culls the group's candidates again, against its smaller box.
pub(super) const TEAM_SIZE: usize = 16;

/// A group takes the images that its box reaches, rather than asking each target, if they are at most this many.
const FEW_IMAGES: u32 = 8;

/// The first and the last image in reach, on each axis.
pub(super) type Images = [[i32; 3]; 2];

/// Targets of one system.
pub(super) struct Group<'a, T> {
    pub job: &'a Job<'a, T>,
    pub pace: &'a Pace<'a>,
    pub targets: &'a [Target<T>],
    pub probes: [Probe; GROUP_SIZE],
    pub corners: Corners<T>,
    /// The largest of the targets' own.
    pub radius: T,
    pub frame: Frame<T>,
    pub images: Images,
}

impl<'a, T: Real> Group<'a, T> {
    pub fn new(job: &'a Job<T>, pace: &'a Pace, targets: &'a [Target<T>]) -> Result<Self, Fault> {
        let (corners, largest) = enclose(targets);
        let (radius, mut probes) = (T::from_f64(largest), [Probe::default(); GROUP_SIZE]);
        let mut frame = Frame::new(corners, radius);
        frame.may_overflow |= job.reach_of(largest, targets[0].system) > job.longest;
        probes.iter_mut().zip(targets).for_each(|(probe, target)| *probe = Probe::new(job, &frame, target));

        let images = match job.lattices.get(targets[0].system) {
            Some(lattice) => images_in_reach(job, lattice, targets, corners, largest)?,
            None => [[0; 3]; 2],
        };
        Ok(Self { job, pace, targets, probes, corners, radius, frame, images })
    }

    pub fn image_count(&self) -> usize {
        (0..3).map(|k| (self.images[1][k] - self.images[0][k] + 1).max(0) as usize).product()
    }
}

/// The box of some targets, and the largest of their radii.
pub(super) fn enclose<T: Real>(targets: &[Target<T>]) -> (Corners<T>, f64) {
    let ([mut lo, mut hi], mut radius) = ([targets[0].position; 2], 0.0);
    for target in targets {
        for (k, &coordinate) in target.position.iter().enumerate() {
            lo[k] = if lo[k] < coordinate { lo[k] } else { coordinate };
            hi[k] = larger(hi[k], coordinate);
        }
        radius = larger(radius, target.radius);
    }
    ([lo, hi], radius)
}

fn images_in_reach<T: Real>(
    job: &Job<T>,
    lattice: &Lattice,
    targets: &[Target<T>],
    corners: Corners<T>,
    largest_radius: f64,
) -> Result<Images, Fault> {
    let near = |position: [T; 3], radius: f64| {
        let reach = job.reach_of(radius, targets[0].system) + tiny_length::<f64>();
        lattice.images_near(position, reach, job.most_wraps)
    };
    let union = |[first, last]: Images, [other_first, other_last]: Images| {
        [from_fn(|k| first[k].min(other_first[k])), from_fn(|k| last[k].max(other_last[k]))]
    };
    let none = [[i32::MAX; 3], [i32::MIN; 3]];
    if targets.len() > TEAM_SIZE {
        // A place in the cell is linear in the position, so the corners of the box have the extremes.
        let of_corner = |corner: usize| near(from_fn(|k| corners[corner >> k & 1][k]), largest_radius);
        let images = (0..8).map(of_corner).fold(none, union);
        if lattice.count_images(images).is_some_and(|count| count <= FEW_IMAGES) {
            return Ok(images);
        }
    }
    let of_target = |target: &Target<T>| near(target.position, target.radius);
    let images = targets.iter().map(of_target).fold(none, union);
    if lattice.count_images(images).is_none() {
        let to_blame = |target: &&Target<T>| (lattice.count_images(of_target(target)).is_some(), target.row);
        return Err(fault(TOO_MANY_IMAGES, targets.iter().min_by_key(to_blame).map_or(0, |target| target.row)));
    }
    Ok(images)
}
