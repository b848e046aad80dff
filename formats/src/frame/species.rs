//! The species of a frame's particles.

use std::collections::BTreeMap;

use crate::bytes::grow;
use crate::error::Result;

/// A name for each particle, as the file spells it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Species {
    /// The number that stands for each name.
    codes: BTreeMap<String, usize>,
    pub(crate) of_particles: Vec<usize>,
}

impl Species {
    /// Appends one particle's.
    pub(crate) fn push(&mut self, name: &str) -> Result<()> {
        let known = self.codes.get(name).copied();
        let code = known.unwrap_or(self.codes.len());
        if known.is_none() {
            self.codes.insert(name.into(), code);
        }
        grow::push(&mut self.of_particles, code)
    }

    /// The name of each particle.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        let mut names = vec![""; self.codes.len()];
        self.codes.iter().for_each(|(name, &code)| names[code] = name);
        self.of_particles.iter().map(move |&code| names[code])
    }

    /// The names that occur.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.codes.keys()
    }

    /// The ascending indices of the particles whose name `is_wanted`.
    pub fn select(&self, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = usize> {
        let wanted: Vec<usize> = self.codes.iter().filter(|(name, _)| is_wanted(name)).map(|(_, &code)| code).collect();
        (0..self.of_particles.len()).filter(move |&index| wanted.contains(&self.of_particles[index]))
    }
}
