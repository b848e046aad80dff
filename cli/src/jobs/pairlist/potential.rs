//! `--lj`: one Lennard-Jones potential for all atoms.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use nearkin::dynamic::PairList;
use nearkin::kernels::host::filled;
use nearkin::pairlist::{ForceField, LennardJones, Mixing};

#[derive(Clone, Copy)]
pub struct Potential {
    sigma: f64,
    epsilon: f64,
}

impl FromStr for Potential {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let parse = |word: &str| word.trim().parse().ok().with_context(|| format!("{word:?} is not a number like 3.4"));
        match list.split(',').collect::<Vec<_>>()[..] {
            [sigma, epsilon] => Ok(Self { sigma: parse(sigma)?, epsilon: parse(epsilon)? }),
            _ => bail!("give sigma and epsilon with one comma between them, as in 3.405,0.0103"),
        }
    }
}

impl Potential {
    pub fn check(self) -> Result<()> {
        for (name, value) in [("sigma", self.sigma), ("epsilon", self.epsilon)] {
            ensure!(
                value.is_finite() && value >= 0.0,
                "--lj has {name} = {value}; it must be finite, and not negative"
            );
        }
        Ok(())
    }

    /// Makes it the force field of a list of `atoms` atoms.
    pub fn apply(self, list: &mut PairList, atoms: usize) -> Result<()> {
        let (sigmas, epsilons) = (filled(self.sigma, atoms)?, filled(self.epsilon, atoms)?);
        let term = LennardJones::mixed(Mixing::LorentzBerthelot, &sigmas, &epsilons);
        list.set_force_field(&ForceField::new().lennard_jones(term)).context("--lj")
    }
}
