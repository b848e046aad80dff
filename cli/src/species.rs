//! The species of a frame's particles.

use std::collections::BTreeMap;

/// A name for each particle, as the file spells it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Species {
    /// The number that stands for each name.
    codes: BTreeMap<String, usize>,
    of_particles: Vec<usize>,
}

impl Species {
    /// Appends one particle's.
    pub fn push(&mut self, name: &str) {
        let known = self.codes.get(name).copied();
        let code = known.unwrap_or(self.codes.len());
        if known.is_none() {
            self.codes.insert(name.into(), code);
        }
        self.of_particles.push(code);
    }

    /// The species of the particles at `indices`, which name each once.
    pub fn reordered(self, indices: impl Iterator<Item = usize>) -> Self {
        Self { of_particles: indices.map(|index| self.of_particles[index]).collect(), codes: self.codes }
    }

    /// The number of particles.
    pub fn len(&self) -> usize {
        self.of_particles.len()
    }

    /// The names that occur.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.codes.keys()
    }

    /// Those of `values`, one for each particle, that belong to particles of this name.
    pub fn select<V: Copy>(&self, name: &str, values: &[V]) -> Vec<V> {
        let wanted = self.codes.get(name);
        values
            .iter()
            .zip(&self.of_particles)
            .filter(|&(_, code)| Some(code) == wanted)
            .map(|(&value, _)| value)
            .collect()
    }
}
