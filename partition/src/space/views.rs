//! What each rank knows of where the others' targets are: a few boxes of all, and a few hundred of those that are close.
//!
//! A box of sparse targets may span a dense core that others own, and would draw all of it. So the owners count what lies
//! within each box, and the *greedy* ones are split, down to single targets.

use std::array::from_fn;
use std::cmp::Reverse;

use nearkin_kernels::{Ranks, Result};

use super::boxes::{BoxTree, Extent};
use super::places::Places;

/// The boxes that every rank gets, and those that a close one does at first.
const COARSE: usize = 8;
const FINE: usize = 384;
/// A box is greedy if it holds more of others' sources than of its own targets, and more than this.
const FEW_SOURCES: u64 = 256;
/// Each of at most this many rounds splits at most this many, each into at most this many.
const ROUNDS: usize = 4;
const MOST_SPLIT: usize = 16;
const PARTS: usize = 32;

/// A box of this rank's targets, and its node, unless it is a single one.
type Part = (Extent, Option<usize>);

/// For each rank, boxes that cover its `targets`, which are at these `places`. They are fine if a box of those
/// `is_close` to one of this rank's `sources`. It is collective.
pub(crate) fn exchange(
    ranks: &Ranks,
    ([targets, sources], places): ([&BoxTree; 2], &Places),
    is_close: &dyn Fn(&Extent, &Extent) -> bool,
) -> Result<Vec<Vec<Extent>>> {
    let padded = |tree: &BoxTree| -> [Extent; COARSE] {
        let nodes = tree.cover(0, COARSE);
        from_fn(|at| nodes.get(at).map_or(Extent::EMPTY, |&node| tree.nodes[node].extent))
    };
    let filled = |boxes: &[Extent; COARSE]| Vec::from_iter(boxes.iter().copied().filter(|own| !own.is_empty()));
    let coarse = ranks.all_gather([targets, sources].map(padded))?;
    let own = filled(&coarse[ranks.rank()][0]);
    let are_close = Vec::from_iter(
        coarse
            .iter()
            .map(|[_, theirs]| filled(theirs).iter().any(|source| own.iter().any(|target| is_close(target, source)))),
    );

    let mut parts = parts_of(targets, 0, FINE);
    let mut fine = send(ranks, &parts, &are_close)?;
    for _ in 0..ROUNDS {
        let held = count_held(ranks, (sources, &fine), parts.len(), &are_close)?;
        if !ranks.any(split_greedy(&mut parts, &held, (targets, places)))? {
            break;
        }
        fine = send(ranks, &parts, &are_close)?;
    }
    let view = |(fine, [theirs, _]): (Vec<Extent>, &[_; 2])| if fine.is_empty() { filled(theirs) } else { fine };
    Ok(fine.into_iter().zip(&coarse).map(view).collect())
}

fn parts_of(tree: &BoxTree, top: usize, most: usize) -> Vec<Part> {
    tree.cover(top, most).into_iter().map(|node| (tree.nodes[node].extent, Some(node))).collect()
}

/// Gives the `parts` to the ranks that `are_close`, and returns those of each rank.
fn send(ranks: &Ranks, parts: &[Part], are_close: &[bool]) -> Result<Vec<Vec<Extent>>> {
    let boxes = Vec::from_iter(parts.iter().map(|part| part.0));
    let sent = Vec::from_iter(are_close.iter().map(|&is_close| if is_close { &boxes[..] } else { &[] }));
    let counts = ranks.swap_counts(&Vec::from_iter(sent.iter().map(|boxes| boxes.len())))?;
    let mut arrived = ranks.deliver(&sent, &counts)?.into_iter();
    Ok(counts.iter().map(|&count| arrived.by_ref().take(count).collect()).collect())
}

/// Answers for the boxes that have `arrived`, and returns the other ranks' sources within each of its own `parts`.
fn count_held(
    ranks: &Ranks,
    (sources, arrived): (&BoxTree, &[Vec<Extent>]),
    parts: usize,
    are_close: &[bool],
) -> Result<Vec<u64>> {
    let answer = |(from, boxes): (usize, &Vec<Extent>)| {
        Vec::from_iter(boxes.iter().filter(|_| from != ranks.rank()).map(|own| sources.count_within(&own.corners)))
    };
    let answers = Vec::from_iter(arrived.iter().enumerate().map(answer));
    let counts =
        Vec::from_iter((0..ranks.size()).map(|to| if are_close[to] && to != ranks.rank() { parts } else { 0 }));
    let all = ranks.deliver(&Vec::from_iter(answers.iter().map(Vec::as_slice)), &counts)?;
    Ok((0..parts).map(|part| all.iter().skip(part).step_by(parts).sum()).collect())
}

/// Splits the greediest of the `parts`, which have `held` so many sources. It says whether there were any.
fn split_greedy(parts: &mut Vec<Part>, held: &[u64], (tree, places): (&BoxTree, &Places)) -> bool {
    let nodes = parts.iter().zip(held).filter_map(|(part, &held)| Some((Reverse(held), part.1?)));
    let mut greedy = Vec::from_iter(
        nodes.filter(|&(Reverse(held), node)| held > FEW_SOURCES.max(tree.nodes[node].particles.len() as u64)),
    );
    greedy.sort_unstable();
    for &(_, at) in greedy.iter().take(MOST_SPLIT) {
        let node = &tree.nodes[at];
        parts.retain(|part| part.1 != Some(at));
        if node.children > 0 {
            parts.extend(parts_of(tree, at, PARTS));
        } else {
            parts
                .extend(node.particles.clone().map(|at| (Extent { corners: [places.at(at); 2], ..node.extent }, None)));
        }
    }
    !greedy.is_empty()
}
