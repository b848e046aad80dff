//! The part of the summary that `gravity` and `simulate` share.

use nearkin_nbody::{Method, Report};

use super::settings::{Accuracy, MethodChoice};
use super::system::System;
use crate::options::name;
use crate::property::Property;
use crate::summary::Summary;

/// The particles, the law and the method. `error` is the largest that an audit found.
pub fn summary(system: &System, report: Report, error: Option<f64>) -> Summary {
    let (System { particles, softening, settings }, mut summary) = (system, Summary::default());
    let (count, precision) = (particles.count(), name(particles.coordinates.precision()));
    let tracers = (0..count).filter(|&i| particles.properties[&Property::Mass].get(i) == 0.0).count();
    let massless = if tracers > 0 { format!(", {tracers} without mass") } else { String::new() };
    summary
        .line("particles", format!("{count} ({precision}{massless})"))
        .key("particles", count)
        .key("tracers", tracers)
        .key("precision", precision);

    let length = softening
        .map_or(format!("for each particle, and the {} for a pair", name(settings.combine)), |length| {
            format!("{length:?}")
        });
    summary
        .line("gravity", format!("G = {:?}, {} softening {length}", settings.constant, name(settings.law)))
        .key("G", settings.constant)
        .key("law", name(settings.law))
        .key("combine", name(settings.combine))
        .key("softening", *softening);

    let method = name(if report.method() == Method::Tree { MethodChoice::Tree } else { MethodChoice::Direct });
    let aim = match settings.accuracy {
        Accuracy::Tolerance(tolerance) => format!("tolerance {tolerance:e}"),
        Accuracy::Angle(angle) => format!("opening angle {angle}"),
    };
    let found = error.map_or("exact to rounding".into(), |error| format!("audited error {error:.1e} ({aim})"));
    let (accuracy, value) = settings.accuracy.named();
    summary.line("method", format!("{method}, {found}")).key("method", method).key("error", error).key(accuracy, value);
    summary
}
