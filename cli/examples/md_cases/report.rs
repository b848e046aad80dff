//! Prints each comparison, and counts the misses.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct Report {
    checks: usize,
    misses: usize,
}

impl Report {
    /// A NaN is a miss.
    pub fn error(&mut self, what: &str, error: f64, bound: f64) {
        self.add(what, &format!("{error:.1e}"), &format!("at most {bound:.1e}"), error <= bound);
    }

    pub fn count(&mut self, what: &str, count: u64, allowed: RangeInclusive<u64>) {
        let (least, most) = (allowed.start(), allowed.end());
        let rule = if least == most { format!("exactly {least}") } else { format!("{least} to {most}") };
        self.add(what, &count.to_string(), &rule, allowed.contains(&count));
    }

    fn add(&mut self, what: &str, found: &str, rule: &str, holds: bool) {
        println!("    {what:24} {found:>16}  {rule}{}", if holds { "" } else { "  MISS" });
        self.checks += 1;
        self.misses += usize::from(!holds);
    }

    pub fn finish(self) -> Result<()> {
        ensure!(self.misses == 0, "{} of {} checks missed", self.misses, self.checks);
        println!("all {} checks passed", self.checks);
        Ok(())
    }
}
