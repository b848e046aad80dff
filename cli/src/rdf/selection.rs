//! From the names that `--species` gives to those in a trajectory, where a species may first appear in any frame.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail, ensure};
use clap::ValueEnum;

use crate::particles::Particles;
use crate::read::quoted;
use crate::species::Species;

/// The species of the centers and of the particles around them, as they were typed.
#[derive(Clone)]
pub struct Names([String; 2]);

impl FromStr for Names {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        match list.split(',').map(str::trim).collect::<Vec<_>>()[..] {
            [both] if !both.is_empty() => Ok(Self([both.into(), both.into()])),
            [center, other] if !center.is_empty() && !other.is_empty() => Ok(Self([center.into(), other.into()])),
            _ => bail!("give one species, or two with a comma between them, as in O,H"),
        }
    }
}

/// Whether names that differ only in letter case are different species.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Case {
    Match,
    Ignore,
}

pub struct Selection {
    asked: [String; 2],
    case: Option<Case>,
    /// The names so far, in each of a frame's two lists.
    seen: [BTreeSet<String>; 2],
    /// For each side that has appeared, the list that it is in and the file's spelling.
    matched: [Option<(usize, String)>; 2],
}

fn lists(frame: &Particles) -> [Option<&Species>; 2] {
    [frame.species.as_ref(), frame.other_species.as_ref()]
}

impl Selection {
    pub fn new(Names(asked): Names, case: Option<Case>) -> Self {
        Self { asked, case, seen: Default::default(), matched: [None, None] }
    }

    fn matches(&self, side: usize, name: &str) -> bool {
        let asked = &self.asked[side];
        name == asked || (self.case != Some(Case::Match) && name.to_lowercase() == asked.to_lowercase())
    }

    /// Takes in a frame's species. The second list serves a name that is not in the first.
    pub fn see(&mut self, frame: &Particles) -> Result<()> {
        for (seen, species) in self.seen.iter_mut().zip(lists(frame)) {
            seen.extend(species.into_iter().flat_map(Species::names).cloned());
        }
        for side in 0..2 {
            let alike =
                |list: usize| self.seen[list].iter().filter(|name| self.matches(side, name)).collect::<Vec<_>>();
            let Some((list, alike)) = (0..2).map(|list| (list, alike(list))).find(|(_, alike)| !alike.is_empty())
            else {
                continue;
            };
            let asked = quoted(&self.asked[side]);
            ensure!(
                alike.len() == 1 || self.case == Some(Case::Ignore),
                "the species {asked} is spelled in several ways, {}; pass --species-case ignore if they are one \
                 species, or --species-case match if they differ",
                listed(alike)
            );
            // Frames that were counted cannot be taken back.
            let first = (list, alike[0].clone());
            ensure!(
                self.matched[side].get_or_insert(first).0 == list,
                "the species {asked} is an element in some frames and only an atom's name in others; rename those atoms"
            );
        }
        Ok(())
    }

    /// Whether the centers are the particles around them.
    pub fn is_one_set(&self) -> bool {
        self.matches(0, &self.asked[1])
    }

    /// Those of `values`, one for each particle of the latest frame, that belong to a side: 0 for the centers.
    pub fn select<V: Copy>(&self, side: usize, frame: &Particles, values: &[V]) -> Result<Vec<V>> {
        let species = self.matched[side].as_ref().and_then(|(list, _)| lists(frame)[*list]);
        species.map_or(Ok(Vec::new()), |species| species.select(|name| self.matches(side, name), values))
    }

    /// The two names as the file spells them, if both have appeared.
    pub fn found(&self) -> Result<[&str; 2]> {
        let spelling = |side: usize| {
            self.matched[side].as_ref().map(|(_, name)| name.as_str()).ok_or_else(|| {
                let present = listed(self.seen[0].iter().chain(self.seen[1].difference(&self.seen[0])).collect());
                anyhow!("no particle has the species {}; choose among {present}", quoted(&self.asked[side]))
            })
        };
        Ok([spelling(0)?, spelling(1)?])
    }
}

fn listed(names: Vec<&String>) -> String {
    const MOST: usize = 60;
    let list = names.iter().take(MOST).map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    if names.len() > MOST { format!("{list} and {} more", names.len() - MOST) } else { list }
}
