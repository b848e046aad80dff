//! Numbers as programs and people spell them.

use super::lines::Location;
use crate::error::{Cause, Result, bail, quoted};
use crate::frame::{AXES, EXACT_INTEGERS};

/// The number that `text` spells, also with Fortran's exponent `D` or Mathematica's `*^`, a decimal comma or a
/// typeset minus sign.
pub fn number(text: &str) -> Option<f64> {
    let respell = |letter| match letter {
        'D' | 'd' => 'e',
        ',' => '.',
        '\u{2212}' => '-',
        other => other,
    };
    // A comma at either end separates values.
    let plain = || text.trim_matches(',').len() == text.len();
    let respelled = || text.replace("*^", "e").chars().map(respell).collect::<String>();
    text.parse().ok().or_else(|| respelled().parse().ok().filter(|_| plain()))
}

/// As [`number`], but not NaN or infinity.
pub fn finite_number(text: &str) -> Option<f64> {
    number(text).filter(|value| value.is_finite())
}

/// Whether `text` is a number, and not spelled as an integer.
pub fn is_float(text: &str) -> bool {
    number(text).is_some() && text.parse::<i64>().is_err()
}

/// Scripts that write every column as a float spell a count or an id so too.
pub fn whole_number(text: &str) -> Option<i64> {
    let float = || number(text).filter(|value| value.fract() == 0.0 && value.abs() < EXACT_INTEGERS as f64);
    text.parse().ok().or_else(|| float().map(|value| value as i64))
}

/// The number in a `field` that has the role `name`, unless `f64` loses it.
pub fn parse(name: &str, field: &str, location: Location) -> Result<f64> {
    let Some(value) = number(field) else {
        let is_grouped =
            field.replace([',', '.', '\'', '\u{a0}', '\u{202f}'], "").parse::<i64>().is_ok() && !field.ends_with(',');
        let advice = if is_grouped { "write it without grouping thousands" } else { "correct or remove the line" };
        let example = if AXES.contains(&name.trim_start_matches('v')) { "-1234.5" } else { "1234.5" };
        bail!(location, "{name} is {}, which is not a number like {example}; {advice}", quoted(field));
    };
    let has_digits =
        || field.chars().take_while(|letter| !letter.is_alphabetic()).any(|digit| matches!(digit, '1'..='9'));
    let is_long_integer = || {
        let digits = field.trim_start_matches(['-', '+']);
        digits.bytes().all(|byte| byte.is_ascii_digit())
            && !digits.parse().is_ok_and(|size: u64| size <= EXACT_INTEGERS)
    };
    let loss = if value.is_infinite() && has_digits() {
        "which is infinite in f64; use other units"
    } else if value == 0.0 && name == "mass" && has_digits() {
        "which is zero in f64; use other units"
    } else if value.abs() >= 1e15 && AXES.contains(&name) && is_long_integer() {
        "an integer over 2^53, which f64 may not hold exactly; subtract an offset first, or write it with an exponent"
    } else {
        return Ok(value);
    };
    bail!(Cause::Inexact.in_line(location.number), "{name} is {}, {loss}", quoted(field))
}
