//! The summary of a pair list.

use super::Radii;
use super::build::Found;
use crate::summary::{Summary, rounded};

pub fn add(summary: &mut Summary, Radii { cutoff, inner, outer }: Radii, Found { stats, energies, .. }: &Found) {
    let pairs = 2 * stats.pairs;
    summary
        .line("pairs", format!("{pairs} closer than {cutoff:?}, counting both directions"))
        .key("pairs", pairs)
        .key("cutoff", cutoff);
    summary
        .line("tiles", format!("{} from the build, of 8 by 4 atoms each", stats.built_tiles))
        .key("built_tiles", stats.built_tiles);
    for (label, name, tiles, radius) in
        [("outer prune", "outer", stats.outer_tiles, outer), ("inner prune", "inner", stats.inner_tiles, inner)]
    {
        summary
            .line(label, format!("{tiles} left within {}", rounded(radius)))
            .key(&format!("{name}_tiles"), tiles)
            .key(name, radius);
    }
    let share = stats.share_in_range();
    summary.line("in range", format!("{:.1}% of the pairs tested", 100.0 * share)).key("share_in_range", share);
    if let Some(energies) = energies {
        let (energy, virial) = (energies.lennard_jones, (0..3).map(|k| energies.virial[k][k]).sum::<f64>());
        summary.line("LJ energy", format!("{energy:?}")).key("lj_energy", energy);
        summary.line("virial", format!("{virial:?}")).key("virial", virial);
    }
}
