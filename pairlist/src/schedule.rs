//! When a list is rebuilt and pruned.

use nearkin_kernels::{Cause, Result};

use crate::prune::kind::ListPart;

/// When [`PairList::update`](crate::PairList::update) rebuilds and prunes the list.
///
/// Under every schedule it rebuilds if the number of atoms or the periodic axes change, or after a failure. In a cell
/// narrower than twice the outer radius, it also waits to see if an excluded pair has a new nearest image, and rebuilds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Schedule(pub(crate) ScheduleKind);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ScheduleKind {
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

/// What an update does, beyond taking the positions.
pub(crate) enum Due {
    Nothing,
    Prune(ListPart),
    Build,
}

impl Schedule {
    /// The default: whenever the atoms' moves and the cell's change could otherwise hide a pair, so that none is ever
    /// missed. On a GPU each update waits once, to learn how far the atoms have moved.
    pub fn automatic() -> Self {
        Self(ScheduleKind::Automatic)
    }

    /// A build at every `build_every`-th update. In between, every `prune_every`-th update prunes the next of `parts`
    /// parts. It misses pairs if atoms outrun it, which [`PairList::audit`](crate::PairList::audit) counts.
    /// On a GPU only the builds wait.
    pub fn fixed(build_every: usize, prune_every: usize, parts: usize) -> Self {
        Self(ScheduleKind::Fixed(Intervals { build_every, prune_every, parts }))
    }

    /// Never: you call [`rebuild`](crate::PairList::rebuild), [`prune_fresh`](crate::PairList::prune_fresh) and
    /// [`prune_rolling`](crate::PairList::prune_rolling) yourself.
    pub fn manual() -> Self {
        Self(ScheduleKind::Manual)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let ScheduleKind::Fixed(Intervals { build_every, prune_every, parts }) = self.0 else { return Ok(()) };
        let named = [("build_every", build_every), ("prune_every", prune_every), ("parts", parts)];
        match named.iter().find(|(_, value)| *value == 0) {
            Some((name, _)) => {
                Err(Cause::OutOfRange.error("schedule", format!("the schedule's `{name}` is 0; it must be at least 1")))
            }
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
            Due::Prune(ListPart { index: (age / self.prune_every - 1) % self.parts, count: self.parts })
        } else {
            Due::Nothing
        }
    }
}
