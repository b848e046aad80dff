//! How the command line spells the library's choices and settings.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use nearkin::formats;
use nearkin::formats::{Named, Setting};

/// The parser of an option whose values the library names.
pub fn choice<C: Named + Send + Sync>() -> impl TypedValueParser<Value = C> {
    PossibleValuesParser::new(C::NAMES.iter().map(|&(_, name)| name))
        .try_map(|name| C::named(&name).ok_or("no such value"))
}

/// A choice as the command line spells it.
pub fn name(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

/// An error about a file, with flags for the settings that it names.
///
/// `prefix` is `target-` for the targets' file, which has flags of its own.
pub fn with_flags(error: formats::Error, prefix: &str) -> anyhow::Error {
    anyhow::Error::msg(error.worded(|setting| match setting {
        Setting::Format => format!("--{prefix}format"),
        Setting::Frame => format!("--{prefix}frame"),
        Setting::Columns => format!("--{prefix}columns"),
        Setting::Symmetry => "--full-cell".into(),
        Setting::Precision => "--precision".into(),
        other => other.to_string(),
    }))
}
