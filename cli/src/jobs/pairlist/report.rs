//! The summary of a pair list.

use nearkin::pairlist::Energies;

use crate::output::summary::{Summary, rounded};

#[derive(Clone, Copy)]
pub struct Radii {
    pub cutoff: f64,
    pub inner: f64,
    pub outer: f64,
}

/// What a list holds.
pub struct Found {
    pub stats: nearkin::pairlist::Stats,
    pub energies: Option<Energies>,
    /// The time from positions on the host to the counts, and to the forces.
    pub seconds: f64,
}

pub fn add(summary: &mut Summary, Radii { cutoff, inner, outer }: Radii, Found { stats, energies, .. }: &Found) {
    let pairs = 2 * stats.pairs;
    summary
        .line("pairs", format!("{pairs} closer than {cutoff:?}, counting both directions"))
        .key("pairs", pairs)
        .key("cutoff", cutoff);
    summary
        .line("tiles", format!("{} from the build, of 8 by 4 atoms each", stats.built_tiles))
        .key("built_tiles", stats.built_tiles);
    for (heading, name, tiles, radius) in
        [("outer prune", "outer", stats.outer_tiles, outer), ("inner prune", "inner", stats.inner_tiles, inner)]
    {
        summary
            .line(heading, format!("{tiles} left within {}", rounded(radius)))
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
