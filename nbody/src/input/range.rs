//! Refuses input whose numbers are too far apart for the precision, and a field that is too small for it.
//!
//! Scaled units make any one scale work. What overflows in them, or on the way back, is a fault in a row of the result.
//! What underflows would be lost in silence, and is caught here.

use nearkin_kernels::host::collect;
use nearkin_kernels::{Cause, Real, Result};

use super::status::InputStatus;
use super::units::{SPAN, Units};
use crate::field::Field;

/// Where no scaled coordinate is under this, distinct particles are too far apart for a softening whose square
/// underflows float32 to matter.
const COARSE_COORDINATE: f64 = 1.0 / (1_u64 << 27) as f64;

/// For an input with sources and no fault. `softening` is the length for all.
pub(crate) fn check_input<T: Real>(status: &InputStatus, softening: f64, units: &Units) -> Result<()> {
    let (mass, own_softening) = (status.masses.finest, status.softenings.finest);
    let coordinate = status.axes.iter().map(|axis| axis.finest).fold(f64::INFINITY, f64::min);
    let least: f64 = T::min_positive_value().into();
    let refuse = |argument: &'static str, what: &str, value: String, beside: String| {
        let way_out = if size_of::<T>() == 4 { "use float64, or make it zero" } else { "make it zero" };
        let message =
            format!("{what} is {value}, which vanishes in float{} beside {beside}; {way_out}", 8 * size_of::<T>());
        Err(Cause::Precision.error(argument, message))
    };
    let given = |value: f64| format!("{:?}", T::from_f64(value));
    if mass * units.mass_scale < least && units.mass_scale < 1.0 {
        return refuse("masses", "a mass", given(mass), format!("the largest, {}", given(status.masses.largest)));
    }
    // Float64 overflows at distances this small, so it reports the pairs that they matter to. Float32 need not, since
    // some of its sums are done in float64.
    if size_of::<T>() == 8 {
        return Ok(());
    }
    let size = || format!("the size of the system, {:.1e}", status.size(softening));
    if coordinate * units.length_scale < least && units.length_scale < 1.0 && status.size(0.0) >= softening {
        return refuse("positions", "the size of a coordinate", given(coordinate), size());
    }
    let (length, quoted) = if softening > 0.0 { (softening, None) } else { (own_softening, Some(own_softening)) };
    if (length * units.length_scale).powi(2) < least && coordinate * units.length_scale < COARSE_COORDINATE {
        return refuse("softening", "a softening", quoted.map_or_else(|| format!("{length:?}"), given), size());
    }
    Ok(())
}

/// Fails if most of a part of the field is under `least`, where it has lost digits. It waits only if the force of the
/// largest mass across the whole system is that small.
pub(crate) fn check_field<T: Real>(status: &InputStatus, units: &Units, least: f64, field: &Field<T>) -> Result<()> {
    let (mass, span) = (status.masses.largest * units.mass_scale, f64::from(2 << SPAN));
    let is_faint = |sum: f64, [first, second]: [f64; 2]| sum * first * second < least;
    let check = |what: &str, mut sizes: Vec<f64>| {
        let middle = sizes.len() / 2;
        if sizes.is_empty() || *sizes.select_nth_unstable_by(middle, f64::total_cmp).1 >= least {
            return Ok(());
        }
        let way_out = if least > f64::MIN_POSITIVE { "use float64, or other units" } else { "use other units" };
        let message =
            format!("most of the {what} are under {least:.1e}, too small for the precision in use; {way_out}");
        Err(Cause::Precision.error("out", message))
    };
    let size = |value: T| value.abs().into();
    if is_faint(mass / (span * span), units.to_acceleration) {
        let rows = field.accelerations.to_vec()?.into_iter();
        check("accelerations", collect(rows.map(|row| row.map(size).into_iter().fold(0.0, f64::max)))?)?;
    }
    if is_faint(mass / span, units.to_potential) {
        check("potentials", collect(field.potentials.to_vec()?.into_iter().map(size))?)?;
    }
    Ok(())
}
