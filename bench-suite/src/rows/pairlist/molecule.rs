//! The shape of a rigid SPC/E water molecule (Berendsen, Grigera and Straatsma 1987), in nm and atomic mass units.

use std::array::from_fn;

use nearkin_testkit::Rng;

pub type Vector = [f64; 3];

const OXYGEN_MASS: f64 = 15.9994;
const HYDROGEN_MASS: f64 = 1.008;
pub const MASS: f64 = OXYGEN_MASS + 2.0 * HYDROGEN_MASS;

/// A hydrogen's place from the oxygen, along the bisector and across it: bonds of 0.1 at the tetrahedral angle.
const ALONG: f64 = 0.057_735_026_918_962_58;
const ACROSS: f64 = 0.081_649_658_092_772_6;
/// The center of mass is this far along the bisector.
const CENTER: f64 = 2.0 * HYDROGEN_MASS * ALONG / MASS;

/// The moments of inertia about [`Molecule::axes`].
pub const MOMENTS: [f64; 3] = {
    let about_bisector = 2.0 * HYDROGEN_MASS * ACROSS * ACROSS;
    let about_across = 2.0 * HYDROGEN_MASS * ALONG * ALONG - MASS * CENTER * CENTER;
    [about_bisector, about_across, about_bisector + about_across]
};

#[derive(Clone, Copy)]
pub struct Molecule {
    /// The center of mass.
    pub center: Vector,
    /// Unit vectors along the bisector, and from one hydrogen to the other.
    pub directions: [Vector; 2],
}

impl Molecule {
    /// A molecule anywhere in a cube, facing any way.
    pub fn random(rng: &mut Rng, side: f64) -> Self {
        let along = unit(from_fn(|_| rng.normal()));
        let across = unit(cross(along, from_fn(|_| rng.normal())));
        Self { center: from_fn(|_| side * rng.uniform()), directions: [along, across] }
    }

    /// The principal axes.
    pub fn axes(&self) -> [Vector; 3] {
        let [along, across] = self.directions;
        [along, across, cross(along, across)]
    }

    /// The oxygen, then the hydrogens.
    pub fn sites(&self) -> [Vector; 3] {
        let [along, across] = self.directions;
        let site = |a: f64, b: f64| from_fn(|k| self.center[k] + (a - CENTER) * along[k] + b * across[k]);
        [site(0.0, 0.0), site(ALONG, ACROSS), site(ALONG, -ACROSS)]
    }
}

pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub fn unit(vector: Vector) -> Vector {
    let length = dot(vector, vector).sqrt();
    vector.map(|x| x / length)
}
