//! The histogram of the neighbor counts.

use crate::output::plot::{Axis, Marks, Panel};

const MOST_BARS: u64 = 80;
/// The axis has room for at least this many counts.
const FEWEST_COUNTS: u64 = 8;
/// It ends at this many times the 99th percentile, so that outliers do not squeeze the rest into one bar.
const REACH: u64 = 3;

/// `rows` is what has the counts, in the plural.
pub fn panel(title: String, mut caption: String, rows: &str, mut counts: Vec<u32>) -> Panel {
    counts.sort_unstable();
    let limit = counts.get(counts.len() * 99 / 100).map_or(0, |&high| REACH * u64::from(high) + FEWEST_COUNTS);
    let (shown, beyond) = counts.split_at(counts.partition_point(|&count| u64::from(count) <= limit));
    if let Some(most) = beyond.last() {
        caption = format!("{caption}; not shown: {} with up to {most}", beyond.len());
    }
    let [least, most] = [shown.first(), shown.last()].map(|count| u64::from(*count.unwrap_or(&0)));
    let room = FEWEST_COUNTS.saturating_sub(most - least).div_ceil(2);
    let first = least.saturating_sub(room);
    let span = most - least + 2 * room + 1;

    let width = span.div_ceil(MOST_BARS);
    let edge = |bar: u64| (first + bar * width) as f64 - 0.5;
    let mut bars: Vec<[f64; 3]> = (0..span.div_ceil(width)).map(|bar| [edge(bar), edge(bar + 1), 0.0]).collect();
    shown.iter().for_each(|&count| bars[((u64::from(count) - first) / width) as usize][2] += 1.0);
    let tallest = bars.iter().map(|bar| bar[2]).fold(1.0, f64::max);
    let per_bar = if width > 1 { format!(" in a bar of {width} counts") } else { String::new() };
    Panel {
        title,
        caption,
        x: Axis::of_counts("neighbors", edge(0), edge(bars.len() as u64)),
        y: Axis::of_counts(format!("{rows}{per_bar}"), 0.0, 1.05 * tallest),
        marks: Marks::Bars(bars),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_count_is_in_its_bar_and_outliers_are_named() {
        let counts = [vec![12; 150], vec![14; 50], vec![u32::MAX]].concat();
        let Panel { caption, marks: Marks::Bars(mut bars), .. } = panel(String::new(), "pairs".into(), "", counts)
        else {
            panic!("no bars")
        };
        bars.retain(|bar| bar[2] > 0.0);
        assert_eq!(bars, [[11.5, 12.5, 150.0], [13.5, 14.5, 50.0]]);
        assert_eq!(caption, "pairs; not shown: 1 with up to 4294967295");
    }
}
