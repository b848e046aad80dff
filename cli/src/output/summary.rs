//! What a job reports, for people and for programs.

use std::fmt::Display;

use serde_json::{Map, Value};

use super::file::OutputFile;
use super::plot::Plot;
use crate::compute::device::Chosen;

/// Lines of text, and the same facts as one JSON object.
#[derive(Default)]
pub struct Summary {
    lines: Vec<(&'static str, String)>,
    object: Map<String, Value>,
}

impl Summary {
    /// Adds a line to the text.
    pub fn line(&mut self, heading: &'static str, text: impl Display) -> &mut Self {
        self.lines.push((heading, text.to_string()));
        self
    }

    /// Adds a key to the JSON object.
    pub fn key(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.object.insert(key.into(), value.into());
        self
    }

    /// Adds the device, and why `auto` took the CPU.
    pub fn device(&mut self, chosen: &Chosen) -> &mut Self {
        let device = &chosen.device;
        match chosen.why_cpu() {
            Some(reason) => self.line("device", format!("{device} ({reason})")),
            None => self.line("device", device),
        };
        self.key("device", device.to_string())
    }

    /// Adds the time that the computation took.
    pub fn time(&mut self, seconds: f64) -> &mut Self {
        let text = if seconds < 1.0 { format!("{:.2} ms", seconds * 1e3) } else { format!("{seconds:.2} s") };
        self.line("time", text).key("seconds", seconds)
    }

    /// Adds the output, if there is one.
    pub fn written(&mut self, output: Option<&OutputFile>) -> &mut Self {
        if let Some(output) = output {
            self.line("written", output.path().display());
        }
        self
    }

    /// Adds the picture, if there is one.
    pub fn plotted(&mut self, plot: Option<&Plot>) -> &mut Self {
        if let Some(Plot(file)) = plot {
            self.line("plot", file.path.display());
        }
        self
    }

    pub fn text(&self) -> String {
        let width = self.lines.iter().map(|(heading, _)| heading.len()).max().unwrap_or(0);
        self.lines.iter().map(|(heading, text)| format!("{heading:width$}  {text}\n")).collect()
    }

    pub fn json(&self) -> String {
        format!("{}\n", Value::Object(self.object.clone()))
    }
}

/// A number for people to read: five significant digits, with an exponent only if it is very large or small.
pub fn rounded(value: f64) -> String {
    let text = format!("{:?}", format!("{value:.4e}").parse().unwrap_or(value));
    text.trim_end_matches(".0").into()
}

/// As in `1 frame` and `2 frames`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
