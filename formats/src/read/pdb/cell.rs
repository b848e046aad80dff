//! The `CRYST1` record.

use crate::error::{Cause, Result, SYMMETRY, bail, ensure, quoted};
use crate::frame::{Cell, lattice};
use crate::text::{Line, number};

/// The cell times `scale`, or `None` for the lengths that stand for no cell.
pub fn read(line: &Line, scale: f64, checks_symmetry: bool) -> Result<Option<Cell>> {
    let six = |values: Option<Vec<f64>>| <[f64; 6]>::try_from(values?).ok();
    let spaced = line.text.split_whitespace().skip(1).take(6).map(number).collect();
    let fixed =
        [6..15, 15..24, 24..33, 33..40, 40..47, 47..54].into_iter().map(|at| number(line.columns(at)?)).collect();
    let values =
        six(spaced).or(six(fixed)).filter(|values| values.iter().all(|value| value.is_finite() && *value >= 0.0));
    let Some([a, b, c, alpha, beta, gamma]) = values else {
        let text = line.quoted();
        bail!(Cause::Malformed, "CRYST1 needs three lengths and three angles, finite and not negative, but is {text}");
    };
    if [a, b, c] == [1.0; 3] || [a, b, c] == [0.0; 3] {
        return Ok(None);
    }
    let vectors = lattice::scaled(lattice::vectors([a, b, c], [alpha, beta, gamma])?, scale)?;
    if checks_symmetry {
        check_group(line)?;
    }
    Ok(Some(Cell { vectors, periodic: [true; 3] }))
}

/// Refuses a space group that implies atoms which the file does not list.
fn check_group(line: &Line) -> Result<()> {
    // The group follows the last angle, wherever that ends.
    let after_numbers = line.text.trim_start().get("CRYST1".len()..).unwrap_or_default();
    let starts_group = |(at, letter): &(usize, char)| letter.is_alphabetic() && after_numbers[..*at].ends_with(' ');
    let Some((start, _)) = after_numbers.char_indices().find(starts_group) else { return Ok(()) };
    let group: String = after_numbers[start..].chars().take(11).collect();
    let symbol = group.split("  ").next().unwrap_or_default();
    ensure!(
        symbol.trim_end_matches([' ', '1']).eq_ignore_ascii_case("P"),
        Cause::Ambiguous,
        "the space group {} implies more atoms in the cell than are listed, so the density would be too low; expand \
         the symmetry or, if these atoms fill the cell, pass {SYMMETRY}",
        quoted(&group)
    );
    Ok(())
}
