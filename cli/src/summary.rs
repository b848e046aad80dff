//! What a job reports, for people and for programs.

use std::fmt::Display;

use nearkin_nbr_search::Device;
use serde_json::{Map, Value};

use crate::write::Output;

/// Lines of text, and the same facts as one JSON object.
#[derive(Default)]
pub struct Summary {
    lines: Vec<(&'static str, String)>,
    object: Map<String, Value>,
}

impl Summary {
    /// Adds a line to the text.
    pub fn line(&mut self, label: &'static str, text: impl Display) -> &mut Self {
        self.lines.push((label, text.to_string()));
        self
    }

    /// Adds a key to the JSON object.
    pub fn key(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.object.insert(key.into(), value.into());
        self
    }

    /// Adds the device, and the first clause of why `auto` found no GPU. `--device cuda` gives the whole message.
    pub fn device(&mut self, device: &Device) -> &mut Self {
        let reason = device.why_cpu().map(ToString::to_string);
        match reason.as_ref().and_then(|reason| reason.split([';', '\n']).next()) {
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
    pub fn written(&mut self, output: Option<&Output>) -> &mut Self {
        if let Some(output) = output {
            self.line("written", output.path().display());
        }
        self
    }

    pub fn text(&self) -> String {
        let width = self.lines.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        self.lines.iter().map(|(label, text)| format!("{label:width$}  {text}\n")).collect()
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
