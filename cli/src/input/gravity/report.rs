//! The part of the summary that `gravity` and `simulate` share.

use nearkin::formats::run::Accuracy;
use nearkin::formats::{Named, Property, run};
use nearkin::nbody;
use nearkin::nbody::Report;

use super::system::System;
use crate::output::summary::Summary;

/// The particles, the law and the method. `error` is the largest that an audit found.
pub fn summary(system: &System, report: Report, error: Option<f64>) -> Summary {
    let (System { particles, softening, settings }, mut summary) = (system, Summary::default());
    let (count, precision) = (particles.count(), particles.coordinates.precision().name());
    let tracers = (0..count).filter(|&i| particles.properties[&Property::Mass].get(i) == 0.0).count();
    let massless = if tracers > 0 { format!(", {tracers} without mass") } else { String::new() };
    summary
        .line("particles", format!("{count} ({precision}{massless})"))
        .key("particles", count)
        .key("tracers", tracers)
        .key("precision", precision);

    let length = softening
        .map_or(format!("for each particle, and the {} for a pair", settings.combine.name()), |length| {
            format!("{length:?}")
        });
    summary
        .line("gravity", format!("G = {:?}, {} softening {length}", settings.constant, settings.law.name()))
        .key("G", settings.constant)
        .key("law", settings.law.name())
        .key("combine", settings.combine.name())
        .key("softening", *softening);

    let method = if report.method() == nbody::Method::Tree { run::Method::Tree } else { run::Method::Direct }.name();
    let (accuracy, value) = settings.accuracy.named();
    let aim = match settings.accuracy {
        Accuracy::Angle(angle) => format!("opening angle {angle}"),
        _ => format!("{accuracy} {value:e}"),
    };
    let found = error.map_or("exact to rounding".into(), |error| format!("audited error {error:.1e} ({aim})"));
    summary.line("method", format!("{method}, {found}")).key("method", method).key("error", error).key(accuracy, value);
    summary
}
