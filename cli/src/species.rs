//! The species of a frame's particles.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::grow;

/// A name for each particle, as the file spells it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Species {
    /// The number that stands for each name.
    codes: BTreeMap<String, usize>,
    of_particles: Vec<usize>,
}

impl Species {
    /// Appends one particle's.
    pub fn push(&mut self, name: &str) -> Result<()> {
        let known = self.codes.get(name).copied();
        let code = known.unwrap_or(self.codes.len());
        if known.is_none() {
            self.codes.insert(name.into(), code);
        }
        grow::push(&mut self.of_particles, code)
    }

    /// The species of the particles at `indices`, which name each once.
    pub fn reordered(self, indices: impl Iterator<Item = usize>) -> Result<Self> {
        Ok(Self { of_particles: grow::collect(indices.map(|index| self.of_particles[index]))?, codes: self.codes })
    }

    /// The number of particles.
    pub fn len(&self) -> usize {
        self.of_particles.len()
    }

    /// The names that occur.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.codes.keys()
    }

    /// Those of `values`, one for each particle, that belong to particles whose name `is_wanted`.
    pub fn select<V: Copy>(&self, is_wanted: impl Fn(&str) -> bool, values: &[V]) -> Result<Vec<V>> {
        let wanted: Vec<usize> = self.codes.iter().filter(|(name, _)| is_wanted(name)).map(|(_, &code)| code).collect();
        let chosen = values.iter().zip(&self.of_particles).filter(|(_, code)| wanted.contains(code));
        grow::collect(chosen.map(|(&value, _)| value))
    }
}
