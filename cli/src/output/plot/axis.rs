//! From values of any size and offset to numbers that are short enough to label ticks.

use std::ops::Range;

/// Ticks within these powers of ten need no factor.
const PLAIN_POWERS: Range<i32> = -2..5;
/// A range that is this many times its width from zero is labeled from an offset.
const FAR: f64 = 1e3;

/// A value is drawn at `(value - offset) / 10^power`.
pub struct Axis {
    name: String,
    ends: [f64; 2],
    offset: f64,
    power: i32,
    is_whole: bool,
}

impl Axis {
    /// An axis between two values. If they are equal, it has some room around them.
    pub fn new(name: impl Into<String>, from: f64, to: f64) -> Self {
        let (mut low, mut high) = (from.min(to), from.max(to));
        let size = low.abs().max(high.abs());
        if high - low <= (size * 1e-14).max(1e-300) {
            let room = if size > 1e-290 { size / 8.0 } else { 1.0 };
            (low, high) = (low - room, high + room);
        }
        let [low, high] = [low, high].map(|end| end.clamp(f64::MIN, f64::MAX));
        let mut offset = 0.0;
        if size > FAR * (high - low) {
            // The middle, with just the digits that keep it near the range.
            let digits = (size / (high - low)).log10() as usize + 1;
            offset = format!("{:.digits$e}", low.midpoint(high)).parse().unwrap_or(low);
            offset = offset.clamp(f64::MIN, f64::MAX);
        }
        let power = (low - offset).abs().max((high - offset).abs()).log10().floor() as i32;
        let power = if PLAIN_POWERS.contains(&power) { 0 } else { power };
        Self { name: name.into(), ends: [low, high], offset, power, is_whole: false }
    }

    /// An axis that has ticks only at whole numbers.
    pub fn of_counts(name: impl Into<String>, from: f64, to: f64) -> Self {
        Self { is_whole: true, ..Self::new(name, from, to) }
    }

    /// Where a value is drawn.
    pub(super) fn drawn_at(&self, value: f64) -> f64 {
        (value.clamp(self.ends[0], self.ends[1]) - self.offset) / 10_f64.powi(self.power)
    }

    /// Where the two ends are drawn.
    pub(super) fn range(&self) -> Range<f64> {
        self.drawn_at(self.ends[0])..self.drawn_at(self.ends[1])
    }

    /// The most ticks that it should have, if there is room for `fitting`.
    pub(super) fn ticks(&self, fitting: usize) -> usize {
        let wholes = (self.ends[1].floor() - self.ends[0].ceil()) as usize;
        if self.is_whole { fitting.min(wholes.saturating_add(1)) } else { fitting }
    }

    pub(super) fn tick_label(&self, spot: f64) -> String {
        let text = format!("{:.9}", spot);
        let text = text.trim_end_matches('0').trim_end_matches('.');
        match text {
            "-0" => "0".into(),
            _ if self.is_whole && self.power == 0 && text.contains('.') => String::new(),
            _ => text.replace('-', "−"),
        }
    }

    pub(super) fn heading(&self) -> String {
        let mut heading = self.name.clone();
        if self.offset != 0.0 {
            heading += &format!(" {} {:?}", if self.offset > 0.0 { '−' } else { '+' }, self.offset.abs());
        }
        if self.power != 0 {
            heading += &format!(", in units of 1e{}", self.power);
        }
        heading
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_two_numbers_give_a_range_of_ordinary_size() {
        let sizes =
            [0.0, 5e-324, 1e-300, 2e-300, 1e-7, 1.0, 1.0 + 1e-15, 1.0 + 1e-13, 1e20, f64::MAX * 0.999_999, f64::MAX];
        let values = || sizes.into_iter().flat_map(|size| [size, -size]);
        for (from, to) in values().flat_map(|from| values().map(move |to| (from, to))) {
            let range = Axis::new("x", from, to).range();
            assert!((1e-6..1e6).contains(&(range.end - range.start)), "{from:e} to {to:e} is {range:?}");
        }
    }

    #[test]
    fn the_label_says_what_the_ticks_leave_out() {
        assert_eq!(Axis::new("x", -2.0, 500.0).heading(), "x");
        let large = Axis::new("x", 0.0, 3e16);
        assert_eq!((large.heading(), large.range()), ("x, in units of 1e16".into(), 0.0..3.0));
        let far = Axis::new("x", -100_002.0, -99_998.0);
        assert_eq!((far.heading(), far.range()), ("x + 100000.0".into(), -2.0..2.0));
    }
}
