//! How far a result may be from its known answer.

use anyhow::Result;

use crate::case::Folder;

/// In float32 an error may be this many times its yardstick.
const MARGIN: f64 = 2.0;

/// Bounds on relative errors.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// On the RMS error of the forces, and on the virial's, for which there is no figure from GROMACS.
    pub rms: f64,
    /// On the largest error of a force's component, over the RMS component.
    pub largest: f64,
    pub lennard_jones: f64,
    pub coulomb: f64,
}

impl Bounds {
    pub const FLOAT64: Self = Self { rms: 1e-9, largest: 1e-9, lennard_jones: 1e-9, coulomb: 1e-9 };

    /// The yardstick is the larger of the errors that GROMACS makes on the two water boxes.
    pub fn like_gromacs(folder: &Folder) -> Result<Self> {
        let errors = |name: &str| {
            let known = |path: &str| folder.number(&format!("{name}/{path}"));
            let gromacs = |key: &str| known(&format!("gromacs_2026_3_mixed_precision/{key}"));
            anyhow::Ok([
                gromacs("force_relative_rms_error")?,
                gromacs("force_max_abs_error")? / known("force_rms_component_gromacs")?,
                (gromacs("lj_shifted")? / known("energy/lj_shifted")? - 1.0).abs(),
                (gromacs("coulomb")? / known("energy/coulomb_gromacs")? - 1.0).abs(),
            ])
        };
        let (cubic, dodecahedron) = (errors("water_cubic")?, errors("water_dodecahedron")?);
        let [rms, largest, lennard_jones, coulomb] = [0, 1, 2, 3].map(|k| MARGIN * cubic[k].max(dodecahedron[k]));
        Ok(Self { rms, largest, lennard_jones, coulomb })
    }

    /// Takes the errors in the forces that come from rounding the positions as the yardstick, where they are larger.
    ///
    /// No float32 code can avoid them, and they are nearly all of GROMACS's error. They grow with the box, and are a
    /// larger share of the Lennard-Jones force alone, and for neither is there a figure from GROMACS.
    pub fn above_rounding(self, (rms, largest): (f64, f64)) -> Self {
        Self { rms: self.rms.max(MARGIN * rms), largest: self.largest.max(MARGIN * largest), ..self }
    }
}
