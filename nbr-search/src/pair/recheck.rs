//! The pair formula in float64, on the positions as given. It has the last word on every pair.

use nearkin_kernels::Real;
use nearkin_sfc::space::length;

use crate::particles::fault::{TOO_LONG, TOO_NEAR, fault};
use crate::particles::range::{SHORTEST, SHRINK};
use crate::plan::cpu::{HostPlan, Target};

impl<T: Real> HostPlan<'_, T> {
    /// The id of the particle at a sorted index, and the shift and the pair formula's vector of its pair with a target.
    #[inline(always)]
    pub fn pair_at(&self, target: &Target<T>, sorted_index: usize, image_shift: [i32; 3]) -> (u32, [i32; 3], [f64; 3]) {
        let point = &self.sources.sorted[sorted_index];
        let particle = point.tag() as usize;
        let [from, to] = match self.most_wraps {
            [0, 0, 0] => [target.position, point.position],
            _ => [self.targets.given[target.index].position, self.sources.given[particle].position],
        };
        let shift = self.shift_of(target, particle, image_shift);
        let id = if self.form.curve_order { sorted_index } else { particle };
        (id as u32, shift, self.lattice_of(target.system).vector(from, to, shift))
    }

    /// The pair formula.
    pub fn is_pair(&self, target: &Target<T>, id: u32, image_shift: [i32; 3]) -> bool {
        let particle = self.particle_of(id);
        let (from, to) = (self.targets.given[target.index].position, self.sources.given[particle].position);
        let lattice = self.lattice_of(target.system);
        let mut radius = target.radius;
        if self.has_source_radii() {
            radius = self.rule.combine(radius, self.radii[particle].into());
        }
        let vector = lattice.vector(from, to, self.shift_of(target, particle, image_shift));
        self.checked_distance(target, vector, radius) < radius
    }

    /// The length of a pair's vector, for comparing with its radius. It records a fault if that is out of range.
    #[inline(always)]
    pub fn checked_distance(&self, target: &Target<T>, vector: [f64; 3], radius: f64) -> f64 {
        let distance = length(vector);
        if radius > self.longest && distance > self.longest {
            let is_shrunk_within = || length(vector.map(|x| x * SHRINK)) <= radius * SHRINK;
            if distance < radius || (!distance.is_finite() && is_shrunk_within()) {
                self.record(fault(TOO_LONG, target.index));
            }
        } else if radius <= SHORTEST && radius > 0.0 && distance < SHORTEST && vector != [0.0; 3] {
            self.record(fault(TOO_NEAR, target.index));
        }
        distance
    }
}
