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
/// Each of at most `ROUNDS` rounds splits at most `MOST_SPLIT` boxes, each into at most `FINER`.
const ROUNDS: usize = 4;
const MOST_SPLIT: usize = 16;
const FINER: usize = 32;

/// A box of this rank's targets.
struct TargetBox {
    extent: Extent,
    /// A single target has none.
    node: Option<usize>,
}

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

    let mut boxes = cover(targets, 0, FINE);
    let mut fine = send(ranks, &boxes, &are_close)?;
    for _ in 0..ROUNDS {
        let held = count_held(ranks, (sources, &fine), boxes.len(), &are_close)?;
        if !ranks.any(split_greedy(&mut boxes, &held, (targets, places)))? {
            break;
        }
        fine = send(ranks, &boxes, &are_close)?;
    }
    let view = |(fine, [theirs, _]): (Vec<Extent>, &[_; 2])| if fine.is_empty() { filled(theirs) } else { fine };
    Ok(fine.into_iter().zip(&coarse).map(view).collect())
}

fn cover(tree: &BoxTree, top: usize, most: usize) -> Vec<TargetBox> {
    let of_node = |node: usize| TargetBox { extent: tree.nodes[node].extent, node: Some(node) };
    tree.cover(top, most).into_iter().map(of_node).collect()
}

/// Gives the `boxes` to the ranks that `are_close`, and returns those of each rank.
fn send(ranks: &Ranks, boxes: &[TargetBox], are_close: &[bool]) -> Result<Vec<Vec<Extent>>> {
    let extents = Vec::from_iter(boxes.iter().map(|own| own.extent));
    let sent = Vec::from_iter(are_close.iter().map(|&is_close| if is_close { &extents[..] } else { &[] }));
    let counts = ranks.swap_counts(&Vec::from_iter(sent.iter().map(|extents| extents.len())))?;
    let mut arrived = ranks.deliver(&sent, &counts)?.into_iter();
    Ok(counts.iter().map(|&count| arrived.by_ref().take(count).collect()).collect())
}

/// Answers for the boxes that have `arrived`, and returns the other ranks' sources within each of its own `boxes`.
fn count_held(
    ranks: &Ranks,
    (sources, arrived): (&BoxTree, &[Vec<Extent>]),
    boxes: usize,
    are_close: &[bool],
) -> Result<Vec<u64>> {
    let answer = |(from, theirs): (usize, &Vec<Extent>)| {
        Vec::from_iter(theirs.iter().filter(|_| from != ranks.rank()).map(|own| sources.count_within(&own.corners)))
    };
    let answers = Vec::from_iter(arrived.iter().enumerate().map(answer));
    let counts =
        Vec::from_iter((0..ranks.size()).map(|to| if are_close[to] && to != ranks.rank() { boxes } else { 0 }));
    let all = ranks.deliver(&Vec::from_iter(answers.iter().map(Vec::as_slice)), &counts)?;
    Ok((0..boxes).map(|at| all.iter().skip(at).step_by(boxes).sum()).collect())
}

/// Splits the greediest of the `boxes`, which have `held` so many sources. It says whether there were any.
fn split_greedy(boxes: &mut Vec<TargetBox>, held: &[u64], (tree, places): (&BoxTree, &Places)) -> bool {
    let nodes = boxes.iter().zip(held).filter_map(|(own, &held)| Some((Reverse(held), own.node?)));
    let mut greedy = Vec::from_iter(
        nodes.filter(|&(Reverse(held), node)| held > FEW_SOURCES.max(tree.nodes[node].particles.len() as u64)),
    );
    greedy.sort_unstable();
    for &(_, at) in greedy.iter().take(MOST_SPLIT) {
        let node = &tree.nodes[at];
        boxes.retain(|own| own.node != Some(at));
        if node.children > 0 {
            boxes.extend(cover(tree, at, FINER));
        } else {
            let of_one = |target| Extent { corners: [places.at(target); 2], ..node.extent };
            boxes.extend(node.particles.clone().map(|target| TargetBox { extent: of_one(target), node: None }));
        }
    }
    !greedy.is_empty()
}
