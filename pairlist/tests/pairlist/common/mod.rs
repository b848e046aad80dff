//! A list described as plain data, and checks of its masks, pairs and counts against the oracle.

use nearkin_pairlist::inspect::{Contents, contents};
use nearkin_pairlist::oracle::{self, AtomPair, PairKey, System};
use nearkin_pairlist::{Device, Domain, PairList, PairListBuilder, Pairs, Real, Result, Schedule};
use nearkin_testkit::{self as testkit, Rng};

pub mod functions;
pub mod liquid;
pub mod random;

#[derive(Clone, Debug)]
pub struct Case<T> {
    pub positions: Vec<[T; 3]>,
    pub domain: Domain<3>,
    pub cutoff: f64,
    pub inner: f64,
    pub outer: f64,
    pub exclusions: Vec<[u32; 2]>,
}

/// Pairs by kind, each sorted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Found {
    pub live: Vec<PairKey>,
    pub excluded: Vec<PairKey>,
}

impl Found {
    pub fn among(pairs: &[AtomPair], cutoff: f64) -> Self {
        let within = || pairs.iter().filter(|pair| pair.distance < cutoff);
        let keys = |is_excluded| within().filter(|pair| pair.is_excluded == is_excluded).map(AtomPair::key).collect();
        Self { live: keys(false), excluded: keys(true) }
    }

    pub fn exported<T: Real>(list: &mut PairList<T>) -> Result<Self> {
        let mut pairs = Pairs::new(list.device());
        list.export(&mut pairs)?;
        assert_eq!(pairs.atoms().len(), pairs.shifts().len());
        let mut live: Vec<_> = pairs.atoms().to_vec()?.into_iter().zip(pairs.shifts().to_vec()?).collect();
        let mut excluded = live.split_off(live.len() - pairs.excluded());
        live.sort_unstable();
        excluded.sort_unstable();
        Ok(Self { live, excluded })
    }

    pub fn count(&self) -> u64 {
        (self.live.len() + self.excluded.len()) as u64
    }

    /// Names a few of the differences, where `assert_eq` would print every pair.
    #[track_caller]
    pub fn assert_is(&self, expected: &Self, context: &str) {
        for (kind, found, wanted) in
            [("live", &self.live, &expected.live), ("excluded", &self.excluded, &expected.excluded)]
        {
            let only_in = |these: &[PairKey], others: &[PairKey]| -> Vec<PairKey> {
                these.iter().filter(|pair| others.binary_search(pair).is_err()).take(5).copied().collect()
            };
            assert!(
                found == wanted,
                "{} {kind} pairs, not {}, {context}: it lacks {:?}, and should not have {:?}",
                found.len(),
                wanted.len(),
                only_in(wanted, found),
                only_in(found, wanted)
            );
        }
    }
}

#[track_caller]
fn uphold(verdict: std::result::Result<(), String>, device: &Device) {
    if let Err(broken) = verdict {
        panic!("{broken} on {device}");
    }
}

impl<T: Real> Case<T> {
    pub fn new(positions: Vec<[T; 3]>, domain: Domain<3>, cutoff: f64) -> Self {
        Self { positions, domain, cutoff, inner: 1.125 * cutoff, outer: 1.25 * cutoff, exclusions: Vec::new() }
    }

    pub fn builder(&self, device: &Device) -> PairListBuilder<T> {
        let builder = PairList::builder(device, self.cutoff).radii(self.inner, self.outer);
        builder.domain(self.domain).exclusions(&self.exclusions)
    }

    pub fn list(&self, device: &Device, schedule: Schedule) -> Result<PairList<T>> {
        self.builder(device).schedule(schedule).build(&self.positions)
    }

    pub fn system(&self) -> System<'_, T> {
        System { domain: self.domain, positions: &self.positions, cutoff: self.cutoff, exclusions: &self.exclusions }
    }

    pub fn expected(&self) -> Found {
        Found::among(&oracle::pairs(&self.system()), self.cutoff)
    }

    /// The same atoms, each up to `most` away along each axis.
    pub fn shaken(&self, most: f64, seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let mut shake = |x: T| T::from_f64(x.into() + most * (2.0 * rng.uniform() - 1.0));
        Self { positions: self.positions.iter().map(|position| position.map(&mut shake)).collect(), ..self.clone() }
    }

    /// How far off a distance may be: some roundings in `T` of the radius and the cell, and in float64 of what wrapping
    /// takes off. Where squares leave the range of `T`, they say nothing.
    pub fn rounding(&self) -> f64 {
        let periodic = (0..3).filter(|&axis| self.domain.periodic_axes()[axis]);
        let cell: f64 = periodic.flat_map(|axis| self.domain.cell()[axis]).map(f64::abs).sum();
        let farthest = self.positions.as_flattened().iter().fold(0.0, |most: f64, &x| most.max(x.into().abs()));
        let wrapped = if cell > 0.0 { farthest + cell } else { 0.0 };
        if self.outer.powi(2) > T::max_value().into() / 2.0 {
            return f64::INFINITY;
        }
        let underflow = if size_of::<T>() == 4 { 2e-15 } else { 2e-145 };
        T::epsilon().into() * (16.0 * self.outer + 4.0 * cell) + 1e-12 * (wrapped + self.outer) + underflow
    }

    /// Checks a build and its fresh prune on every device, and gives the number of pairs.
    pub fn check(&self) -> Result<u64> {
        let within_outer = oracle::pairs(&System { cutoff: self.outer, ..self.system() });
        for device in testkit::devices() {
            self.checked_list(&device, &within_outer)?;
        }
        Ok(Found::among(&within_outer, self.cutoff).count())
    }

    /// As [`Case::check`], and then moves the atoms and checks a rolling prune of each of `parts` parts.
    pub fn check_with_rolling(&self, devices: &[Device], parts: usize) -> Result<()> {
        let within_outer = oracle::pairs(&System { cutoff: self.outer, ..self.system() });
        let moved = self.shaken(0.25 * self.cutoff, parts as u64);
        for device in devices {
            let mut list = self.checked_list(device, &within_outer)?;
            let unmoved = contents(&mut list)?;
            list.update(&moved.positions)?;
            // A new nearest image of an exclusion makes even a manual update build.
            if !self.exclusions.is_empty() && list.stats()?.builds > 2 {
                Found::exported(&mut list)?.assert_is(&moved.expected(), &format!("after that build on {device}"));
                continue;
            }
            let mut before = contents(&mut list)?;
            assert!(before.tiles == unmoved.tiles, "a manual update has changed the tiles on {device}");
            for part in (0..parts).rev() {
                list.prune_rolling(part, parts)?;
                let after = contents(&mut list)?;
                let (system, lists) = (moved.system(), [&before, &after]);
                uphold(
                    oracle::check_rolling_prune(&system, lists, [part, parts], self.inner, moved.rounding()),
                    device,
                );
                before = after;
            }
            let found = Found::exported(&mut list)?;
            let listed = Found { live: oracle::listed_pairs(&moved.system(), &before), ..found.clone() };
            assert_counts(&mut list, &before, &listed)?;
            found.assert_is(&listed, &format!("after a move on {device}"));
        }
        Ok(())
    }

    /// A manual list, checked after its build and after its fresh prune.
    pub fn checked_list(&self, device: &Device, within_outer: &[AtomPair]) -> Result<PairList<T>> {
        let mut list = self.list(device, Schedule::manual())?;
        list.rebuild(&self.positions)?;
        let built = contents(&mut list)?;
        uphold(oracle::check_built(&built, self.positions.len(), within_outer), device);

        list.prune_fresh()?;
        let (pruned, radii) = (contents(&mut list)?, [self.inner, self.outer]);
        uphold(oracle::check_fresh_prune(&self.system(), [&built, &pruned], radii, self.rounding()), device);
        let expected = Found::among(within_outer, self.cutoff);
        Found::exported(&mut list)?.assert_is(&expected, &format!("on {device}"));
        assert_counts(&mut list, &pruned, &expected)?;
        Ok(list)
    }
}

fn assert_counts<T: Real>(list: &mut PairList<T>, contents: &Contents, pairs: &Found) -> Result<()> {
    let (stats, tiles, device) = (list.stats()?, &contents.tiles, list.device());
    let [outer, inner] = [0, 1].map(|k| tiles.iter().filter(|tile| [tile.is_outer, tile.is_inner][k]).count() as u64);
    assert_eq!(
        [stats.built_tiles, stats.outer_tiles, stats.inner_tiles],
        [tiles.len() as u64, outer, inner],
        "on {device}"
    );
    assert_eq!([stats.pairs, stats.excluded_pairs], [pairs.count(), pairs.excluded.len() as u64], "on {device}");
    assert_eq!(stats.share_in_range(), pairs.live.len() as f64 / (32 * inner.max(1)) as f64, "on {device}");
    Ok(())
}

pub fn scaled<T: Real>(points: &[[f64; 3]], factor: f64, offset: f64) -> Vec<[T; 3]> {
    points.iter().map(|point| point.map(|x| T::from_f64(x * factor + offset))).collect()
}

/// The CPU and any real GPU. On the emulator, each further kernel would cost two compilers' time.
pub fn real_devices() -> Vec<Device> {
    let gpus = testkit::devices().into_iter().filter(|device| !device.is_cpu() && !testkit::is_emulated(device));
    [Device::cpu()].into_iter().chain(gpus).collect()
}

/// The devices for a random case. The emulator is slow, so it runs every other one.
pub fn devices_for(seed: u64) -> Vec<Device> {
    if seed.is_multiple_of(2) { testkit::devices() } else { real_devices() }
}

/// What every device answers, which must be the same.
#[track_caller]
pub fn agreed(answer: impl Fn(&Device) -> Result<String>) -> String {
    let on = |device: &Device| answer(device).unwrap_or_else(|error| panic!("{error} on {device}"));
    let mut answers: Vec<_> = testkit::devices().iter().map(on).collect();
    answers.dedup();
    assert!(answers.len() == 1, "the devices differ:\n{}", answers.join("\n--- against ---\n"));
    answers.remove(0)
}
