//! From the names that `--species` gives to those in a trajectory, where a species may first appear in any frame.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail, ensure};
use clap::ValueEnum;
use nearkin::formats::{Frame, Numbers, Species, quoted};

/// The species of the centers and of the particles around them, as they were typed.
pub fn names(list: &str) -> Result<[String; 2]> {
    match list.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        [both] if !both.is_empty() => Ok([both.into(), both.into()]),
        [center, other] if !center.is_empty() && !other.is_empty() => Ok([center.into(), other.into()]),
        _ => bail!("give one species, or two with a comma between them, as in O,H"),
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
    /// For each member of the pair that has appeared, the list that it is in and the file's spelling.
    matched: [Option<(usize, String)>; 2],
}

fn lists(frame: &Frame) -> [Option<&Species>; 2] {
    [frame.species.as_ref(), frame.other_species.as_ref()]
}

impl Selection {
    pub fn new(asked: [String; 2], case: Option<Case>) -> Self {
        Self { asked, case, seen: Default::default(), matched: [None, None] }
    }

    fn matches(&self, member: usize, name: &str) -> bool {
        let asked = &self.asked[member];
        name == asked || (self.case != Some(Case::Match) && name.to_lowercase() == asked.to_lowercase())
    }

    /// Takes in a frame's species. The second list serves a name that is not in the first.
    pub fn see(&mut self, frame: &Frame) -> Result<()> {
        frame.require_species("--species")?;
        for (seen, species) in self.seen.iter_mut().zip(lists(frame)) {
            seen.extend(species.into_iter().flat_map(Species::names).cloned());
        }
        for member in 0..2 {
            let alike =
                |list: usize| self.seen[list].iter().filter(|name| self.matches(member, name)).collect::<Vec<_>>();
            let Some((list, alike)) = (0..2).map(|list| (list, alike(list))).find(|(_, alike)| !alike.is_empty())
            else {
                continue;
            };
            let asked = quoted(&self.asked[member]);
            ensure!(
                alike.len() == 1 || self.case == Some(Case::Ignore),
                "the species {asked} is spelled in several ways, {}; pass --species-case ignore if they are one \
                 species, or --species-case match if they differ",
                listed(alike)
            );
            // Frames that were counted cannot be taken back.
            let first = (list, alike[0].clone());
            ensure!(
                self.matched[member].get_or_insert(first).0 == list,
                "the species {asked} is an element in some frames and only an atom's name in others; rename those atoms"
            );
        }
        Ok(())
    }

    /// Whether the centers are the particles around them.
    pub fn is_one_set(&self) -> bool {
        self.matches(0, &self.asked[1])
    }

    /// The coordinates of those particles in the latest frame that are a member of the pair: 0 for the centers.
    pub fn select(&self, member: usize, frame: &Frame) -> Result<Numbers> {
        let Frame { coordinates, dimensions, .. } = frame;
        let species = self.matched[member].as_ref().and_then(|(list, _)| lists(frame)[*list]);
        let chosen = species.into_iter().flat_map(|species| species.select(|name| self.matches(member, name)));
        let indices = chosen.flat_map(|particle| particle * dimensions..(particle + 1) * dimensions);
        Ok(Numbers::of(coordinates.precision(), indices.map(|at| coordinates.get(at)))?)
    }

    /// The two names as the file spells them, if both have appeared.
    pub fn found(&self) -> Result<[&str; 2]> {
        let spelling = |member: usize| {
            self.matched[member].as_ref().map(|(_, name)| name.as_str()).ok_or_else(|| {
                let present = listed(self.seen[0].iter().chain(self.seen[1].difference(&self.seen[0])).collect());
                anyhow!("no particle has the species {}; choose among {present}", quoted(&self.asked[member]))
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
