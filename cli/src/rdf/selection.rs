//! From the names that `--species` gives to those in a trajectory, where a species may first appear in any frame.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail};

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

pub struct Selection {
    asked: [String; 2],
    /// The file's spelling of each, once it has appeared.
    matched: [Option<String>; 2],
    seen: BTreeSet<String>,
}

impl Selection {
    pub fn new(Names(asked): Names) -> Self {
        Self { asked, matched: [None, None], seen: BTreeSet::new() }
    }

    /// Takes in a frame's species. An exact name wins, and otherwise one that differs only in letter case.
    pub fn see(&mut self, species: &Species) -> Result<()> {
        self.seen.extend(species.names().cloned());
        for (asked, matched) in self.asked.iter().zip(&mut self.matched) {
            // Frames that were counted under another spelling cannot be taken back.
            if self.seen.contains(asked) && matched.as_ref().is_none_or(|earlier| earlier == asked) {
                *matched = Some(asked.clone());
                continue;
            }
            let alike: Vec<_> = self.seen.iter().filter(|name| name.to_lowercase() == asked.to_lowercase()).collect();
            if alike.len() > 1 {
                let way_out = match self.seen.contains(asked) {
                    true => "spell each species one way in all frames",
                    false => "spell it as the file does",
                };
                bail!("the species {} could be any of {}; {way_out}", quoted(asked), listed(alike));
            }
            *matched = alike.first().map(|&name| name.clone());
        }
        Ok(())
    }

    /// The two names to look for in the latest frame.
    pub fn names(&self) -> [&str; 2] {
        [0, 1].map(|side| self.matched[side].as_deref().unwrap_or(&self.asked[side]))
    }

    /// The two names, if both have appeared.
    pub fn found(&self) -> Result<[&str; 2]> {
        let Some(side) = self.matched.iter().position(Option::is_none) else { return Ok(self.names()) };
        let present = listed(self.seen.iter().collect());
        Err(anyhow!("no particle has the species {}; choose among {present}", quoted(&self.asked[side])))
    }
}

fn listed(names: Vec<&String>) -> String {
    const MOST: usize = 60;
    let list = names.iter().take(MOST).map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    if names.len() > MOST { format!("{list} and {} more", names.len() - MOST) } else { list }
}
