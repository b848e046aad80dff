//! What a run has beside its particles: external fields, or an expanding universe.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use nearkin::dynamic::Cell;
use nearkin::formats::run::{Cosmology, ExternalField, Profile, Run, Space, Universe};
use nearkin::formats::{AXES, Frame, Named, Numbers, Property};
use nearkin::nbody::{Expansion, External};

/// What each profile takes, from the first on.
const SIZES: [&str; 3] = ["mass", "scale_radius", "scale_height"];
/// 100 km/s/Mpc, in one over seconds: Hubble's constant in units that have h in them.
const HUBBLE_IN_CGS: f64 = 1e7 / 3.085678e24;
/// G and that constant in 10^10 suns and km/s, with kpc and with Mpc. Initial conditions seldom state their units.
const USUAL_UNITS: [[f64; 2]; 2] = [[43_018.7, 0.1], [43.018_7, 100.0]];
/// The shares of matter and the cosmological constant may miss 1 by this, as by the share of radiation.
const FLATNESS: f64 = 1e-3;

#[derive(Args)]
pub struct SpaceOptions {
    /// Add a field: point-mass:mass=M, nfw:mass=M,scale_radius=R, hernquist:mass=M,scale_radius=R or
    /// miyamoto-nagai:mass=M,scale_radius=R,scale_height=H, each with any x=, y= and z=; or none [default: those of a
    /// snapshot]
    #[arg(long, value_name = "FIELD", value_parser = field)]
    external: Vec<Option<ExternalField>>,

    /// Run in a flat, expanding universe with this share of matter; times are then scale factors [default: that of a
    /// comoving snapshot]
    #[arg(long, value_name = "SHARE", allow_hyphen_values = true)]
    omega_matter: Option<f64>,

    /// Hubble's constant in the file's units [default: that of a snapshot's run or units]
    #[arg(long, value_name = "H0", allow_hyphen_values = true)]
    hubble: Option<f64>,

    /// Run a comoving snapshot in static space, with its numbers as they are
    #[arg(long = "static", conflicts_with_all = ["omega_matter", "hubble"])]
    is_static: bool,
}

fn field(text: &str) -> Result<Option<ExternalField>> {
    let (name, values) = text.split_once(':').unwrap_or((text, ""));
    if text.eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    let profile =
        Profile::named(name.trim()).context("start with point-mass, nfw, hernquist or miyamoto-nagai, and a colon")?;
    let needed = &SIZES[..[1, 2, 2, 3][profile.index()]];
    let advice = format!("{} takes {}=..., and any of x, y and z, once each", profile.name(), needed.join("=...,"));
    let mut numbers = [None; 6];
    for entry in values.split(',') {
        let (key, value) = entry.split_once('=').context(advice.clone())?;
        let place = |keys: &[&str]| keys.iter().position(|own| own.eq_ignore_ascii_case(key.trim()));
        let at = place(needed).or(place(&AXES).map(|axis| 3 + axis)).context(advice.clone())?;
        let number: f64 = value.trim().parse().ok().with_context(|| format!("{value:?} is not a number like 1.5"))?;
        ensure!(numbers[at].replace(number).is_none(), advice);
    }
    ensure!(numbers[..needed.len()].iter().all(Option::is_some), advice);
    let [mass, radius, height, x, y, z] = numbers.map(|number| number.unwrap_or(0.0));
    Ok(Some(ExternalField { profile, sizes: [mass, radius, height], center: [x, y, z] }))
}

impl SpaceOptions {
    /// Completes the space of a `run` that has its cell. Unless `G` is settled, a universe may tell it.
    pub fn apply(&self, particles: &Frame, saved: &Space, is_g_settled: bool, run: &mut Run) -> Result<()> {
        let given = self.external.iter().flatten().copied();
        run.space.externals = if self.external.is_empty() { saved.externals.clone() } else { given.collect() };
        if self.is_static || !(particles.history.is_comoving || self.omega_matter.is_some()) {
            ensure!(self.hubble.is_none(), "it is not comoving; leave out --hubble, or make it so with --omega-matter");
            return Ok(());
        }

        const OR_STATIC: &str = "or pass --static to take its numbers as they are";
        let gadget = particles.history.gadget.as_ref();
        let stated = gadget.map_or(Cosmology::default(), |extras| extras.cosmology);
        ensure!(
            !stated.is_swifts,
            "it is comoving by SWIFT's conventions, and a run takes Gadget's; convert it, {OR_STATIC}"
        );
        let Some(cell) = run.space.cell else {
            bail!("it is comoving, which needs a periodic cell; give --box, {OR_STATIC}")
        };
        let omega_matter = match (self.omega_matter.or(saved.universe.map(|own| own.omega_matter)), stated.omega_matter)
        {
            (Some(share), _) => share,
            (None, None) => bail!("it is comoving, and does not give Omega0; give --omega-matter, {OR_STATIC}"),
            (None, Some(share)) => {
                let sum = stated.omega_lambda.map_or(1.0, |lambda| share + lambda);
                ensure!(
                    (sum - 1.0).abs() <= FLATNESS,
                    "its Omega0 and OmegaLambda add up to {sum}, and a run is in a flat universe; give \
                     --omega-matter to make it one, {OR_STATIC}"
                );
                share
            }
        };

        let of_units =
            gadget.and_then(|extras| extras.units).map(|[length, _, velocity]| HUBBLE_IN_CGS * length / velocity);
        let mut hubble = self.hubble.or(saved.universe.map(|own| own.hubble)).or(stated.hubble).or(of_units);
        if gadget.is_some() && !is_g_settled {
            // The two differ by a factor of a billion in the density, which the run checks to a hundredth.
            let mass = crate::ranks::sum((0..particles.count()).map(|i| particles.value(Property::Mass, i)).sum())?;
            let density = mass / Cell::new(cell, [true; 3]).volume_in(3, 1.0)?;
            let fits = |&[constant, own]: &[f64; 2]| {
                let found = Expansion::flat(omega_matter, hubble.unwrap_or(own)).omega_of(density, constant);
                (0.1..10.0).contains(&(found / omega_matter))
            };
            let [constant, own] = USUAL_UNITS.into_iter().find(fits).context(
                "it is comoving and states no units, and its density fits neither of Gadget's usual ones; \
                 give -G and --hubble",
            )?;
            (run.settings.constant, hubble) = (constant, hubble.or(Some(own)));
        }
        let hubble = hubble.context("a comoving run needs Hubble's constant in the file's units; give --hubble")?;
        run.space.universe = Some(Universe { omega_matter, hubble });
        Ok(())
    }
}

/// The fields and the expansion, as the library takes them.
pub fn for_library(space: &Space) -> (Vec<External>, Option<Expansion>) {
    let external = |&ExternalField { profile, sizes: [mass, radius, height], center }: &ExternalField| {
        match profile {
            Profile::Nfw => External::nfw(mass, radius),
            Profile::Hernquist => External::hernquist(mass, radius),
            Profile::MiyamotoNagai => External::miyamoto_nagai(mass, radius, height),
            _ => External::point_mass(mass),
        }
        .at(center)
    };
    (
        space.externals.iter().map(external).collect(),
        space.universe.map(|own| Expansion::flat(own.omega_matter, own.hubble)),
    )
}

/// The library's velocities are a file's times this.
pub fn velocity_factor(run: &Run) -> f64 {
    if run.space.universe.is_some() { run.time.powf(1.5) } else { 1.0 }
}

/// Multiplies velocities by a `factor`, and keeps in any `remainders` what the rounding leaves.
pub fn rescale(velocities: &mut Numbers, remainders: Option<&mut Vec<[f64; 3]>>, factor: f64) -> Result<()> {
    if factor == 1.0 {
        return Ok(());
    }
    let remainders = remainders.map_or(&mut [][..], |rows| rows.as_flattened_mut());
    let exact = |at: usize, remainder: f64| factor * (velocities.get(at) + remainder);
    let all = (0..velocities.len()).map(|at| exact(at, remainders.get(at).copied().unwrap_or(0.0)));
    let rounded = Numbers::of(velocities.precision(), all)?;
    remainders.iter_mut().enumerate().for_each(|(at, remainder)| *remainder = exact(at, *remainder) - rounded.get(at));
    *velocities = rounded;
    Ok(())
}
