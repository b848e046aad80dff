//! The settings of a list, and the call that needs none.

use std::marker::PhantomData;

use nearkin_kernels::host::collect;
use nearkin_kernels::{Device, Positions, Real, Result};
use nearkin_sfc::Domain;

use crate::export::pairs::Pairs;
use crate::list::PairList;
use crate::schedule::Schedule;
use crate::state::ListState;
use crate::state::exclusions::Exclusions;
use crate::state::radii::Radii;

/// The settings of a [`PairList`].
#[derive(Clone, Debug)]
#[must_use]
pub struct PairListBuilder<T> {
    device: Device,
    radii: Radii,
    domain: Domain<3>,
    schedule: Schedule,
    /// Or why there was no room for a copy.
    exclusions: Result<Vec<[u32; 2]>>,
    real: PhantomData<T>,
}

impl<T: Real> PairList<T> {
    /// Starts the settings for a list of the pairs that are strictly closer than `cutoff`, on `device`.
    pub fn builder(device: &Device, cutoff: f64) -> PairListBuilder<T> {
        PairListBuilder {
            device: device.clone(),
            radii: Radii::around(cutoff),
            domain: Domain::open(),
            schedule: Schedule::default(),
            exclusions: Ok(Vec::new()),
            real: PhantomData,
        }
    }
}

impl<T: Real> PairListBuilder<T> {
    /// The radius of the tiles that are computed, and that of the tiles that are kept between builds.
    /// By default they are 1.05 and 1.2 times the cutoff.
    pub fn radii(self, inner: f64, outer: f64) -> Self {
        Self { radii: Radii { inner, outer, ..self.radii }, ..self }
    }

    /// The space that the atoms are in; open by default.
    pub fn domain(self, domain: Domain<3>) -> Self {
        Self { domain, ..self }
    }

    /// When the list is rebuilt and pruned; by default [whenever it must be](Schedule::automatic).
    pub fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Pairs of atoms that do not interact as others do, in either order. Repeats, and an atom with itself, are ignored.
    ///
    /// Of a pair's periodic images only the nearest is excluded, so a small cell gives the forces of its supercell.
    pub fn exclusions(self, pairs: &[[u32; 2]]) -> Self {
        Self { exclusions: collect(pairs.iter().copied()), ..self }
    }

    /// A freshly pruned list of `positions`. It waits.
    ///
    /// # Errors
    ///
    /// If the radii are not finite or not in the order `0 <= cutoff <= inner <= outer`, or a number in the schedule
    /// is 0. Otherwise as [`PairList::update`].
    pub fn build<'a>(&self, positions: impl Into<Positions<'a, T, 3>>) -> Result<PairList<T>> {
        let positions = positions.into();
        self.radii.check()?;
        self.schedule.check()?;
        let pairs = self.exclusions.as_ref().map_err(Clone::clone)?;
        let exclusions = Exclusions::of(&self.device, pairs, positions.len())?;
        let mut state = ListState { radii: self.radii, exclusions, ..ListState::new(&self.device) };
        state.status.reset()?;
        let mut list = PairList::unbuilt(state, self.domain, self.schedule);
        list.update(positions)?;
        Ok(list)
    }
}

/// The pairs `[i, j]` with i < j of `positions` that are strictly closer than `cutoff`, in open space, sorted.
///
/// ```
/// use nearkin_pairlist::{Device, pairs};
///
/// let positions = [[0.0, 0.0, 0.0], [3.0, 0.0, 0.0], [1.0, 0.0, 0.0]];
/// assert_eq!(pairs(&Device::auto(), &positions, 2.5)?, [[0, 2], [1, 2]]);
/// # Ok::<(), nearkin_pairlist::Error>(())
/// ```
pub fn pairs<T: Real>(device: &Device, positions: &[[T; 3]], cutoff: f64) -> Result<Vec<[u32; 2]>> {
    let mut found = Pairs::new(device);
    PairList::builder(device, cutoff).radii(cutoff, cutoff).build(positions)?.export(&mut found)?;
    let mut atoms = found.atoms.to_vec()?;
    atoms.sort_unstable();
    Ok(atoms)
}
