//! From each rank's pieces to the groups of all ranks.
//!
//! A piece's *name* is its rank and its number there. Two pieces that share a particle take the lesser name, until all
//! pieces of a group have that of one, its *head*.

use std::collections::BTreeMap;

use nearkin_kernels::host::collect;
use nearkin_kernels::ranks::Route;
use nearkin_kernels::{Ranks, Result};

/// After this many rounds, a group that winds to and fro between ranks is joined on all of them at once.
const MOST_ROUNDS: usize = 16;

pub(super) fn name(rank: usize, piece: usize) -> u64 {
    (rank as u64) << 32 | piece as u64
}

pub(super) fn rank_and_piece(name: u64) -> (usize, usize) {
    ((name >> 32) as usize, name as u32 as usize)
}

/// The name of each piece's head. `pieces` has that of each owned particle, and then of each that the `halo` brings.
pub(super) fn find_heads(ranks: &Ranks, halo: &Route, pieces: &[i32], count: usize) -> Result<Vec<u64>> {
    let mut names = collect((0..count).map(|piece| name(ranks.rank(), piece)))?;
    let at_owners = halo.send(&collect(halo.picks().iter().map(|&pick| names[pieces[pick as usize] as usize]))?, 1)?;
    let mut links =
        collect(at_owners.into_iter().zip(&pieces[halo.rows()..]).map(|(theirs, &own)| (theirs, own as usize)))?;
    links.sort_unstable();
    links.dedup();

    // The links ascend by rank, so that is the order of the route's picks too.
    let route = Route::by_destination(ranks, links.len(), &|link| Some(rank_and_piece(links[link].0).0))?;
    let asked = route.send(&collect(links.iter().map(|&(theirs, _)| theirs as u32))?, 1)?;
    for round in 1.. {
        let offers = route.send(&collect(links.iter().map(|&(_, own)| names[own]))?, 1)?;
        let unequal =
            asked.iter().zip(&offers).map(|(&own, &offer)| [names[own as usize], offer]).filter(|[a, b]| a != b);
        if !ranks.any(unequal.clone().next().is_some())? {
            break;
        }
        if round == MOST_ROUNDS {
            let lesser = join_all(ranks.concatenate(&collect(unequal)?)?);
            names.iter_mut().for_each(|name| *name = lesser.get(name).copied().unwrap_or(*name));
            break;
        }
        asked.iter().zip(offers).for_each(|(&own, offer)| names[own as usize] = names[own as usize].min(offer));
        let answers = route.backward(&collect(asked.iter().map(|&own| names[own as usize]))?, 1)?;
        links.iter().zip(answers).for_each(|(&(_, own), answer)| names[own] = names[own].min(answer));
    }
    Ok(names)
}

/// For each name that some `links` join to a lesser one, the least.
fn join_all(links: Vec<[u64; 2]>) -> BTreeMap<u64, u64> {
    let mut parents = BTreeMap::new();
    let root = |parents: &mut BTreeMap<u64, u64>, mut name: u64| {
        while let Some(&parent) = parents.get(&name) {
            let above = parents.get(&parent).copied().unwrap_or(parent);
            parents.insert(name, above);
            name = above;
        }
        name
    };
    for link in links {
        let [a, b] = link.map(|name| root(&mut parents, name));
        if a != b {
            parents.insert(a.max(b), a.min(b));
        }
    }
    Vec::from_iter(parents.keys().copied()).into_iter().map(|name| (name, root(&mut parents, name))).collect()
}
