//! The numbers that the tree method is tuned by, on an H100.

use bytemuck::{Pod, Zeroable};

use crate::accuracy::{Accuracy, Aim};

/// These mirror `cells.cuh`, `upward.cu` and `far.cu`.
pub(super) const THREADS: u32 = 128;
pub(super) const MAX_DEPTH: usize = 21;
pub(super) const UPWARD_TEAM: usize = 4;
pub(super) const TOP_THREADS: u32 = 256;
pub(super) const FAR_TEAM: usize = 8;

/// One block sums up all the top levels in one launch, as long as each has no more inner cells than this.
pub(super) const TOP_CELLS: usize = 128;
/// The pool of lists starts with this many entries for each target.
pub(super) const ENTRIES_PER_TARGET: usize = 13;
/// The pool grows rather than let a batch have fewer groups than this, which would leave the GPU idle.
pub(super) const LEAST_BATCH: usize = 1 << 13;

pub(super) fn knob(name: &str, default: f64) -> f64 {
    std::env::var(format!("NK_{name}")).map_or(default, |v| v.parse().unwrap())
}

/// The quads of four terms in a series of this order. Mirrors `series.cuh`.
pub(super) fn quads(order: usize) -> usize {
    ((order + 1) * (order + 2) * (order + 3) / 6).div_ceil(4)
}

/// The order of the local series.
pub(super) fn order<T>(accuracy: Accuracy) -> usize {
    knob("P", if size_of::<T>() == 8 && accuracy.expected_error() < 3e-6 { 6.0 } else { 5.0 }) as usize
}

/// A target cell with more particles than this takes no part in the walk. That shortens the chain of cells that wait
/// for their parents, and its children are too few for their longer lists to matter.
pub(super) fn top_count(targets: usize) -> u32 {
    (targets / knob("TOP", 256.0) as usize).max(1024) as u32
}

/// A first guess at the entries in a group's row.
pub(super) fn entries_per_group(accuracy: Accuracy) -> usize {
    (300.0 * (1e-3 / accuracy.expected_error()).powf(0.45)) as usize
}

/// See `walk.cu`, which this mirrors.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Rule {
    angle: f32,
    quadrupole_angle: f32,
    share: f32,
    taper: f32,
    quadrupole_share: f32,
    softening_error: f32,
    split: f32,
    bar: f32,
}

impl Rule {
    pub fn new(aim: &Aim) -> Self {
        let error = aim.accuracy.expected_error();
        let [angle, quadrupole_angle, share, softening_error] = match aim.accuracy {
            // A stricter rule has more sources, whose errors add up, so each gets a smaller share.
            Accuracy::Tolerance(_) => {
                let share = knob("SHARE", 0.15) * (error / 1e-3).powf(knob("SLOPE", 0.15));
                [knob("THETA", 0.9), knob("QTHETA", 0.9), share * error * aim.strictness, 10.0 * error * aim.strictness]
            }
            // A quadrupole then errs about as much as a series.
            Accuracy::Angle(angle) => [angle, 0.5 * angle.powf(5.0 / 3.0), f64::INFINITY, error],
        }
        .map(|value| value as f32);
        let [taper, quadrupole_share, split, bar] =
            [knob("TAPER", 0.25), knob("QUAD", 2.0), knob("SPLIT", 1.5), knob("BAR", 1.5)].map(|value| value as f32);
        Self { angle, quadrupole_angle, share, taper, quadrupole_share, softening_error, split, bar }
    }
}

pub(super) struct Timer(Option<(nearkin_kernels::Device, String, std::time::Instant)>);
impl Timer {
    pub fn new(d: &nearkin_kernels::Device, name: &str) -> Self {
        Self((knob("LOG", 0.0) > 0.0).then(|| { d.synchronize().unwrap(); (d.clone(), name.split('<').next().unwrap().to_owned(), std::time::Instant::now()) }))
    }
}
impl Drop for Timer {
    fn drop(&mut self) {
        if let Some((d, name, t)) = &self.0 {
            d.synchronize().unwrap();
            let ms = t.elapsed().as_secs_f64() * 1e3 - 0.008;
            let key = format!("NT_{name}");
            unsafe { std::env::set_var(&key, (std::env::var(&key).map_or(0.0, |v| v.parse().unwrap()) + ms).to_string()) };
        }
    }
}
