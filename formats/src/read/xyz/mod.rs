//! Plain and extended XYZ: a count, a comment that may hold `key=value` pairs, and a line for each atom.

mod comment;

use self::comment::{Comment, resembles_cell};
use crate::error::{Cause, FORMAT, Result, bail, ensure};
use crate::frame::{Cell, CellDoubt, Frame, Numbers, Property, check_count};
use crate::options::Options;
use crate::text::ending::LastColumn;
use crate::text::words::words;
use crate::text::{
    Line, Lines, Particles, finite_number, frame_starts_early, is_float, names, number, too_few_atoms, too_many_atoms,
    whole_number,
};

/// The next frame, or `None` at the end of the file.
pub fn next_frame(lines: &mut Lines, options: &Options) -> Result<Option<Frame>> {
    let Some(count) = atom_count(lines)? else { return Ok(None) };
    let Some(comment) = lines.next_line()? else {
        return if count == 0 { Ok(Some(Frame::none())) } else { Err(too_few_atoms(count, 0)) };
    };
    let Comment { cell, omits_cell, columns, is_declared, has_momenta } =
        Comment::parse(&comment.text, options).map_err(|error| comment.location.locate(error))?;
    let x = columns.position()[0];

    let (mut particles, mut last_column) = (Particles::new(&columns, options), LastColumn::default());
    let (mut narrowest, mut vectors, mut warnings) = (None, Vec::new(), Vec::new());
    let (mut may_be_shifted, mut first_atom) = (!is_declared, None);
    for found in 0..count {
        let Some(line) = lines.next_filled()? else {
            let number = comment.location.number;
            ensure!(
                found + 1 < count || !is_atom(&comment, x),
                Cause::Malformed.line(number),
                "line {number} holds an atom in place of the comment; add a comment line, or else the file is truncated"
            );
            bail!(too_few_atoms(count, found));
        };
        let (fields, location) = (words(&line.text).collect::<Vec<_>>(), line.location);
        if fields.len() == 1 && location.ended && fields[0].parse::<u64>().is_ok() {
            bail!(frame_starts_early(count, found, location));
        }
        if is_vector(&fields) {
            vectors.push(vector(&fields, &line, vectors.len())?);
            continue;
        }
        // Columns that nothing declares are optional, but losing one at the very end shows a cut.
        let (width, has) = (narrowest.filter(|_| !location.ended).unwrap_or(columns.width), fields.len());
        if has < width {
            bail!(location, "an atom needs {width} values with spaces between them, but {} has {has}", line.quoted());
        }
        narrowest = Some(has.min(narrowest.unwrap_or(has)));
        may_be_shifted = may_be_shifted && is_shifted(&fields, first_atom.get_or_insert_with(|| line.text.clone()));
        particles.push(&fields, location)?;
        warnings.extend(last_column.check(&fields, location)?);
    }
    while let Some(line) = lines.next_filled()? {
        let fields: Vec<&str> = words(&line.text).collect();
        if !is_vector(&fields) {
            ensure!(!is_atom(&line, x) || fields[0].starts_with('$'), too_many_atoms(count, line.location));
            lines.put_back(line);
            break;
        }
        vectors.push(vector(&fields, &line, vectors.len())?);
        warnings.extend(last_column.check(&fields, line.location)?);
    }

    ensure!(
        !may_be_shifted || narrowest.is_none(),
        Cause::Ambiguous.in_line(comment.location.number),
        "the atoms' columns do not look like a species and then x, y and z; declare them in this comment, as in \
         Properties=id:I:1:species:S:1:pos:R:3"
    );
    let used = particles.columns().chain(columns.find("id")).count();
    let mut frame = particles.finish()?;
    if options.history && narrowest > Some(used) {
        frame.history.unread.insert(0, "other columns, such as the species".into());
    }
    if has_momenta {
        divide_by_masses(&mut frame)?;
    }
    let may_have_cell = skip_notes(lines)? || (omits_cell && resembles_cell(&comment.text));
    let cell_doubt = (may_have_cell && omits_cell && vectors.is_empty()).then_some(CellDoubt::Unread);
    Ok(Some(Frame { cell: cell_of(cell, &vectors)?, cell_doubt, warnings, ..frame }))
}

/// Reads the line that starts a frame.
fn atom_count(lines: &mut Lines) -> Result<Option<u64>> {
    let is_first = lines.is_at_start();
    let Some(line) = lines.next_filled()? else { return Ok(None) };
    let Ok(count) = line.text.trim().parse() else {
        let (whole, advice) = match is_first {
            true => ("file", format!("if it is a plain table, pass {FORMAT} txt")),
            false => ("frame", "correct or remove the line".into()),
        };
        bail!(line.location, "an XYZ {whole} starts with the number of atoms, not {}; {advice}", line.quoted());
    };
    check_count(count).map(Some)
}

/// Passes over the notes that follow a frame, as in QM9, and says whether they give a cell, as xtb's `$cell` does.
/// If an atom follows them, they were the start of a frame without a count, and the first is read again as that.
fn skip_notes(lines: &mut Lines) -> Result<bool> {
    let (mut first_note, mut follows_name, mut has_cell) = (None, false, false);
    while let Some(line) = lines.next_filled()? {
        if line.text.trim().parse::<u64>().is_ok() {
            lines.put_back(line);
            break;
        }
        let (numbers, is_named) = (words(&line.text).filter_map(number).count(), names::resembles_cell(&line.text));
        let is_all_numbers = numbers == words(&line.text).count();
        // Four numbers would be an atom.
        let is_cell = (is_named && numbers >= 3 && line.text.starts_with(['$', '#']))
            || (follows_name && is_all_numbers && numbers != 4);
        // QM9's first note lists frequencies.
        let is_spectrum = is_all_numbers && starts_with_fraction(&line) && first_note.is_none();
        if numbers >= 3 && !is_cell && !is_spectrum && !line.text.starts_with('#') {
            lines.put_back(first_note.unwrap_or(line));
            break;
        }
        (follows_name, has_cell) = (follows_name || is_named, has_cell || is_cell);
        first_note.get_or_insert(line);
    }
    Ok(has_cell)
}

/// Whether a line has a position from the column `x` on, and no fraction where a species would be.
fn is_atom(line: &Line, x: usize) -> bool {
    let has_position = words(&line.text).skip(x).take(3).filter_map(number).count() == 3;
    has_position && !line.text.starts_with('#') && !(x == 1 && starts_with_fraction(line))
}

/// Whether a position starts in the first column, or in the third after an id, a type or a nuclear charge. GAMESS
/// writes that charge as a float, which unlike a coordinate is the same for all of the `first` atom's species.
fn is_shifted(fields: &[&str], first: &str) -> bool {
    const ELEMENTS: i64 = 118;
    let three = |from: usize| fields.get(from..from + 3).unwrap_or(&[""]).iter().copied();
    let is_alike = words(first).next() != Some(fields[0]) || words(first).nth(1) == Some(fields[1]);
    let is_charge = is_float(fields[1]) && matches!(whole_number(fields[1]), Some(1..=ELEMENTS)) && is_alike;
    (whole_number(fields[0]).is_none() && three(0).all(is_float))
        || (matches!(fields[1].parse(), Ok(1_u64..)) && three(2).all(is_float))
        || (is_charge && three(2).all(|field| number(field).is_some()))
}

fn starts_with_fraction(line: &Line) -> bool {
    words(&line.text).next().is_some_and(is_float)
}

/// Whether the words give a cell vector, as ASE's and ADF's `VEC1` and Gaussian's `Tv` do.
fn is_vector(fields: &[&str]) -> bool {
    let names = ["VEC1", "VEC2", "VEC3", "Tv"];
    fields.first().is_some_and(|first| names.iter().any(|name| name.eq_ignore_ascii_case(first)))
}

/// The vector in a line that follows `index` others.
fn vector(fields: &[&str], line: &Line, index: usize) -> Result<[f64; 3]> {
    match fields[1..].iter().copied().map_while(finite_number).collect::<Vec<_>>()[..] {
        [x, y, z, ..] if index < 3 => Ok([x, y, z]),
        _ => bail!(
            line.location,
            "a cell has up to three vectors of three finite numbers, and {} is not one of those",
            line.quoted()
        ),
    }
}

/// The cell of the comment, or the one that is periodic along these `vectors`.
fn cell_of(of_comment: Option<Cell>, vectors: &[[f64; 3]]) -> Result<Option<Cell>> {
    let own = Cell {
        vectors: std::array::from_fn(|row| vectors.get(row).copied().unwrap_or_default()),
        periodic: std::array::from_fn(|row| row < vectors.len()),
    };
    let Some(cell) = of_comment else { return Ok((!vectors.is_empty()).then_some(own)) };
    // The two may be written with different numbers of digits.
    let agree = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-6 * a.abs().max(1.0);
    let periodic: Vec<_> = (0..3).filter(|&row| cell.periodic[row]).map(|row| cell.vectors[row]).collect();
    ensure!(
        vectors.is_empty()
            || (periodic.len() == vectors.len()
                && periodic.as_flattened().iter().zip(vectors.as_flattened()).all(agree)),
        Cause::Ambiguous,
        "the comment and the VEC lines give different cells; remove one of them"
    );
    Ok(Some(cell))
}

/// Turns the momenta that stand instead of the velocities into those.
fn divide_by_masses(particles: &mut Frame) -> Result<()> {
    let Some(Numbers::F64(mut values)) = particles.properties.remove(&Property::Velocity) else { return Ok(()) };
    let Some(masses) = particles.properties.get(&Property::Mass) else { return Ok(()) };
    for (at, value) in values.iter_mut().enumerate().filter(|(_, momentum)| **momentum != 0.0) {
        let (particle, momentum, mass) = (at / 3, *value, masses.get(at / 3));
        *value = momentum / mass;
        ensure!(
            value.is_finite(),
            Cause::OutOfRange.particle(particle),
            "particle {particle} has the momentum {momentum:?} and the mass {mass:?}, so no velocity; correct it"
        );
    }
    particles.properties.insert(Property::Velocity, Numbers::F64(values));
    Ok(())
}
