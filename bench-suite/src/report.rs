//! Results as a table and as JSON.

use std::fmt;

use nearkin_kernels::Device;
use nearkin_kernels::host::human_bytes;
use serde_json::{Value, json};

use crate::clock::Times;
use crate::{Details, FieldError, Peer, Tiles, Upkeep};

/// What was measured of one row. It displays as a line of the table.
#[derive(Clone, Debug)]
pub struct Record {
    /// The row's name.
    pub name: String,
    /// Why the result is wrong, if it is.
    pub failure: Option<String>,
    pub(crate) times: Times,
    /// The most memory in use on the device in any run, with the input and the output.
    pub(crate) peak_bytes: usize,
    /// The memory in use between runs, without the input.
    pub(crate) held_bytes: usize,
    pub(crate) details: Details,
    pub(crate) peers: Vec<Peer>,
}

impl Record {
    fn per_particle(&self, amount: f64) -> f64 {
        amount / self.details.particles as f64
    }

    fn per_pair(&self, amount: f64) -> Option<f64> {
        self.details.pairs.filter(|&pairs| pairs > 0).map(|pairs| amount / pairs as f64)
    }

    fn search_bytes_per_particle(&self) -> Option<f64> {
        self.details.search_bytes.map(|bytes| self.per_particle(bytes as f64))
    }

    fn list_bytes_per_pair(&self) -> Option<f64> {
        self.per_pair(self.details.list_bytes? as f64)
    }

    fn to_json(&self) -> Value {
        let (ms, error) = (self.times.median, self.details.field_error);
        let Details { tiles, upkeep, .. } = self.details;
        let share = upkeep.map(|upkeep| upkeep.share_in_range).or(tiles.map(|tiles| tiles.share_in_range));
        let peer = |peer: &Peer| json!({ "name": peer.name, "ms": peer.ms, "ratio": peer.ms / ms });
        let mut row = json!({
            "name": self.name,
            "ms": ms,
            "least_ms": self.times.least,
            "runs": self.times.runs,
            "checked": self.failure.is_none(),
            "failure": self.failure,
            "particles": self.details.particles,
            "pairs": self.details.pairs,
            "ns_per_particle": self.per_particle(ms * 1e6),
            "ns_per_pair": self.per_pair(ms * 1e6),
            "peak_bytes": self.peak_bytes,
            "held_bytes": self.held_bytes,
            "held_bytes_per_particle": self.per_particle(self.held_bytes as f64),
            "search_bytes_per_particle": self.search_bytes_per_particle(),
            "list_bytes": self.details.list_bytes,
            "list_bytes_per_pair": self.list_bytes_per_pair(),
            "solver_bytes_per_particle": self.details.solver_bytes.map(|bytes| self.per_particle(bytes as f64)),
            "method": error.map(|error| error.method),
            "measured_error": error.map(|error| error.measured),
            "audited_error": error.and_then(|error| error.audited),
            "passes": error.map(|error| error.passes),
            "built_tiles": tiles.map(|tiles| tiles.built),
            "outer_tiles": tiles.map(|tiles| tiles.outer),
            "inner_tiles": tiles.map(|tiles| tiles.inner),
            "share_in_range": share,
            "builds": upkeep.map(|upkeep| upkeep.builds),
            "prunes": upkeep.map(|upkeep| upkeep.prunes),
            "audits": upkeep.map(|upkeep| upkeep.audits),
            "missed_pairs": upkeep.map(|upkeep| upkeep.missed_pairs),
            "peers": self.peers.iter().map(peer).collect::<Vec<_>>(),
        });
        if let Value::Object(fields) = &mut row {
            fields.retain(|_, value| !value.is_null());
        }
        row
    }
}

const COLUMNS: [(&str, usize); 9] = [
    ("ms", 10),
    ("particles", 10),
    ("ns/part.", 9),
    ("pairs", 11),
    ("ps/pair", 8),
    ("peak", 10),
    ("B/part.", 8),
    ("B/pair", 7),
    ("check", 6),
];

fn table_line(name: &str, cells: [String; 9]) -> String {
    let cells = cells.iter().zip(COLUMNS).map(|(cell, (_, width))| format!(" {cell:>width$}"));
    format!("{name:<37}{}", cells.collect::<String>())
}

/// The table's first line. `B/part.` is what a search or a gravity solver holds, or for other rows all but the input.
/// `B/pair` is what the list holds.
pub fn table_head() -> String {
    table_line("row", COLUMNS.map(|(title, _)| title.to_owned()))
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ms = self.times.median;
        let number = |value: Option<f64>, digits: usize| value.map_or("-".to_owned(), |x| format!("{x:.digits$}"));
        let held = self
            .per_particle(self.details.search_bytes.or(self.details.solver_bytes).unwrap_or(self.held_bytes) as f64);
        let cells = [
            format!("{ms:.4}"),
            self.details.particles.to_string(),
            format!("{:.3}", self.per_particle(ms * 1e6)),
            number(self.details.pairs.map(|pairs| pairs as f64), 0),
            number(self.per_pair(ms * 1e9), 1),
            human_bytes(self.peak_bytes as u128),
            format!("{held:.1}"),
            number(self.list_bytes_per_pair(), 2),
            if self.failure.is_none() { "ok" } else { "WRONG" }.to_owned(),
        ];
        f.write_str(&table_line(&self.name, cells))?;
        if let Some(FieldError { method, measured, audited, passes }) = self.details.field_error {
            let audited = audited.map_or("-".to_owned(), |error| format!("{error:.2e}"));
            write!(f, "\n  {method}: 99th-percentile error {measured:.2e}, audited {audited}, passes {passes}")?;
        }
        if let Some(Upkeep { builds, prunes, audits, missed_pairs, share_in_range }) = self.details.upkeep {
            write!(f, "\n  {builds} builds, {prunes} prunes, {:.1}% in range", 100.0 * share_in_range)?;
            write!(f, ", {missed_pairs} pairs missed in {audits} audits")?;
        } else if let Some(Tiles { built, outer, inner, share_in_range }) = self.details.tiles {
            write!(
                f,
                "\n  tiles: {built} built, {outer} outer, {inner} inner, {:.1}% in range",
                100.0 * share_in_range
            )?;
        }
        for peer in &self.peers {
            write!(f, "\n  {:<35} {:>10.4}  {:.2} times ours", peer.name, peer.ms, peer.ms / ms)?;
        }
        self.failure.iter().try_for_each(|failure| write!(f, "\n  {failure}"))
    }
}

/// The whole report.
pub fn to_json(device: &Device, threads: usize, records: &[Record]) -> Value {
    let rows: Vec<Value> = records.iter().map(Record::to_json).collect();
    json!({ "device": device.to_string(), "threads": threads, "rows": rows })
}
