//! When a list is rebuilt and pruned.

use nearkin_kernels::{Result, invalid};

/// When [`PairList::update`](crate::PairList::update) rebuilds and prunes the list.
///
/// Under every schedule it rebuilds if the number of atoms or the periodic axes change, or after a failure. In a cell
/// narrower than twice the outer radius, it also waits to see if an excluded pair has a new nearest image, and rebuilds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Schedule(pub(crate) Kind);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Automatic,
    Fixed(Intervals),
    Manual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Intervals {
    build_every: usize,
    prune_every: usize,
    parts: usize,
}

/// One of `count` interleaved parts of the list: the entries whose number leaves the remainder `index`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub index: usize,
    pub count: usize,
}

impl Part {
    pub const ALL: Self = Self { index: 0, count: 1 };

    /// How many of `entries` are in this part.
    pub fn len(&self, entries: usize) -> usize {
        entries.saturating_sub(self.index).div_ceil(self.count)
    }
}

/// What an update does, beyond taking the positions.
pub(crate) enum Due {
    Nothing,
    Prune(Part),
    Build,
}

impl Schedule {
    /// The default: whenever the atoms' moves and the cell's change could otherwise hide a pair, so that none is ever
    /// missed. On a GPU each update waits once, to learn how far the atoms have moved.
    pub fn automatic() -> Self {
        Self(Kind::Automatic)
    }

    /// A build at every `build_every`-th update. In between, every `prune_every`-th update prunes the next of `parts`
    /// parts. It misses pairs if atoms outrun it, which [`PairList::audit`](crate::PairList::audit) counts.
    /// On a GPU only the builds wait.
    pub fn fixed(build_every: usize, prune_every: usize, parts: usize) -> Self {
        Self(Kind::Fixed(Intervals { build_every, prune_every, parts }))
    }

    /// Never: you call [`rebuild`](crate::PairList::rebuild), [`prune_fresh`](crate::PairList::prune_fresh) and
    /// [`prune_rolling`](crate::PairList::prune_rolling) yourself.
    pub fn manual() -> Self {
        Self(Kind::Manual)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Kind::Fixed(Intervals { build_every, prune_every, parts }) = self.0 else { return Ok(()) };
        let named = [("build_every", build_every), ("prune_every", prune_every), ("parts", parts)];
        match named.iter().find(|(_, value)| *value == 0) {
            Some((name, _)) => Err(invalid(format!("the schedule's `{name}` is 0; it must be at least 1"))),
            None => Ok(()),
        }
    }
}

impl Intervals {
    /// `age` counts the updates since the build, this one included.
    pub fn due(&self, age: usize) -> Due {
        if age >= self.build_every {
            Due::Build
        } else if age.is_multiple_of(self.prune_every) {
            Due::Prune(Part { index: (age / self.prune_every - 1) % self.parts, count: self.parts })
        } else {
            Due::Nothing
        }
    }
}
