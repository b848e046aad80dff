//! What the name of a column or an array says of its role.
//!
//! A name is taken apart into words, so `v_x`, `Vel.X [m/s]` and `xVelocity` are alike. Some spellings give a role.
//! Others only resemble one, and a file that has such a name and nothing else for that role is refused.

use super::numbers::number;
use crate::error::{COLUMNS, Cause, Result, bail, ensure, quoted};
use crate::frame::{AXES, Property};
use crate::options::{Columns, Options, role};

const POSITION: [&str; 10] =
    ["pos", "position", "positions", "point", "points", "coord", "coords", "coordinate", "coordinates", "r"];
pub const VELOCITY: [&str; 5] = ["velocity", "velocities", "vel", "velo", "v"];
pub const ID: [&str; 7] = ["id", "ids", "idp", "iord", "pid", "particleid", "particleids"];
const SYNONYMS: [(&str, &str); 7] = [
    ("easting", "x"),
    ("northing", "y"),
    ("elevation", "z"),
    ("elev", "z"),
    ("altitude", "z"),
    ("m", "mass"),
    ("masses", "mass"),
];
/// The starts of words that may stand for z.
const HEIGHTS: [&str; 6] = ["elev", "alt", "height", "depth", "slice", "level"];
/// Symbols that by custom stand for something other than a coordinate.
const SYMBOLS: &str = "c f i n p q r s t u v w age mag mol phi psi rad rgb rho tag val vol θ ρ φ";
/// The same for the letter beside an axis that makes a vector other than the velocity, as in `fx` or `xs`.
const OTHER_VECTORS: &[u8] = b"abcefgijlnrsxyz";
/// Words for a velocity or a part of one.
const SPEEDS: &str = "vel vels velo speed momenta vr vphi vtheta vlos";
/// Names of a column that counts frames, and of one that may.
const FRAME: [&str; 4] = ["frame", "step", "timestep", "snapshot"];
const TIME: [&str; 2] = ["t", "time"];
/// The words of a unit that is not in brackets, as in `z_m` or `vx_km_s`.
const UNITS: &str = "m km cm mm um µm μm nm pm micron microns meter meters metre metres å ang angstrom bohr au pc \
                     kpc mpc ft px s ms ps fs yr myr gyr kms mps per h kg g amu msun msol";

struct Name {
    /// In lower case, without the unit.
    words: Vec<String>,
    unit: String,
    /// Whether it has the mark of a derivative, as `x'` and `ẋ` have.
    is_primed: bool,
}

impl Name {
    fn new(text: &str) -> Self {
        let (text, bracketed) = without_brackets(text);
        let mut words = words(text);
        let unit_words = words.iter().skip(1).rev().take_while(|word| is_unit(word)).count();
        let unit = words.split_off(words.len() - unit_words).concat() + &bracketed.trim().to_lowercase();
        let is_primed = text.ends_with(['\'', '′', '’', '\u{307}', 'ẋ']) && !text.starts_with(['\'', '‘']);
        Self { words, unit, is_primed }
    }

    /// Whether it names a component of a vector with one of these `stems`, and by which letter or digit.
    fn component(&self, stems: &[&str]) -> Option<char> {
        let joined = self.words.concat();
        stems.iter().find_map(|stem| match *joined.strip_prefix(stem).or(joined.strip_suffix(stem))?.as_bytes() {
            [axis @ b'x'..=b'z'] => Some(axis.into()),
            // `v1` and `r2` may be anything.
            [digit @ b'0'..=b'3'] if stem.len() > 1 => Some(digit.into()),
            _ => None,
        })
    }

    /// The role that it gives among `all` names, which tell whether components are numbered from 0 or from 1.
    fn role(&self, all: &[Self]) -> Option<&'static str> {
        let of_vector = |stems: &[&str], roles: &[&'static str]| {
            let has = |digit| all.iter().any(|name| name.component(stems) == Some(digit));
            let own = self.component(stems)?;
            let first = if own.is_alphabetic() { 'x' } else { ['0', '1'].into_iter().find(|&digit| has(digit))? };
            roles.get(own as usize - first as usize).copied()
        };
        let joined = self.words.concat();
        role(&joined)
            .or_else(|| SYNONYMS.into_iter().find_map(|(word, role)| (word == joined).then_some(role)))
            .or_else(|| ID.contains(&&*joined).then_some("id"))
            .or_else(|| of_vector(&POSITION, &AXES))
            .or_else(|| of_vector(&VELOCITY, Property::Velocity.roles()))
    }

    fn has_word(&self, test: impl Fn(&str) -> bool) -> bool {
        self.words.iter().any(|word| test(word))
    }

    /// Whether it does not say what it holds: an abbreviation such as `h` or `RL`, or letters that English lacks.
    fn is_obscure(&self) -> bool {
        let joined = self.words.concat();
        let is_short = joined.chars().filter(|letter| letter.is_alphabetic()).count() <= 3;
        let is_known = SYMBOLS.split(' ').any(|symbol| symbol == joined) || joined.ends_with('x');
        (is_short || !joined.is_ascii()) && !is_known
    }

    fn resembles_coordinate(&self, axis: &str, all: &[Self]) -> bool {
        // `zloc` and `zum` are an axis and something more, and `zone` is a word.
        let is_suffix = |rest: &str| rest.len() <= 1 || !rest.starts_with(['a', 'e', 'i', 'o', 'u']) || is_unit(rest);
        let is_axis = |word: &str| word.strip_prefix(axis).is_some_and(is_suffix);
        let is_height = |word: &str| word == "ele" || HEIGHTS.iter().any(|start| word.starts_with(start));
        // `force_z` beside `force_x` belongs to another vector, unless that is the position.
        let sibling: Vec<&str> = self.words.iter().map(|word| if word == axis { "x" } else { word }).collect();
        let is_sibling = |other: &Self| other.words == sibling && other.words != self.words;
        let is_other_vector = all.iter().any(|other| is_sibling(other) && other.role(all) != Some("x"));
        self.role(all) == Some(axis)
            || (self.has_word(is_axis) && !is_other_vector && !self.resembles_velocity(all))
            || (axis == "z" && self.has_word(is_height))
    }

    fn resembles_velocity(&self, all: &[Self]) -> bool {
        let joined = self.words.concat();
        let is_there = |word: &str| all.iter().any(|name| name.words == [word]);
        let is_short_vector = match joined.as_bytes() {
            // LAMMPS's unwrapped position.
            b"xu" => false,
            [b'x', letter] | [letter, b'x'] => letter.is_ascii_alphabetic() && !OTHER_VECTORS.contains(letter),
            // Also as a LAMMPS compute, such as `c_v[1]`.
            [b'p' | b'u' | b'v', digit] | [b'c', b'u' | b'v', digit] => (b'0'..=b'3').contains(digit),
            _ => false,
        };
        is_short_vector
            || self.is_primed
            || joined.contains("veloc")
            || self.has_word(|word| matches!(word.as_bytes(), [b'v', b'x'..=b'z', ..]))
            || self.has_word(|word| SPEEDS.split(' ').any(|own| own == word))
            || self.words.first().is_some_and(|word| word == "momentum")
            || self.component(&VELOCITY).or(self.component(&["mom", "dot"])).is_some()
            // Alone, u is an energy and v a volume.
            || (["u", "v", "w"].contains(&&*joined) && is_there("u") && is_there("v"))
            || AXES.iter().any(|axis| joined == format!("d{axis}dt"))
    }
}

/// A name without a unit in brackets at its end, as in `x (nm)` or `x[m]`, and that unit. `v[0]` has none.
fn without_brackets(name: &str) -> (&str, &str) {
    let split = name.strip_suffix([')', ']']).and_then(|name| name.split_once(['(', '[']));
    let is_unit = |unit: &str| !unit.contains([')', ']']) && !matches!(unit.as_bytes(), [b'0'..=b'3' | b'x'..=b'z']);
    match split {
        Some((start, unit)) if is_unit(unit) || role(start.trim_end()).is_some() => (start.trim_end(), unit),
        _ => (name, ""),
    }
}

fn is_unit(word: &str) -> bool {
    UNITS.split(' ').any(|unit| unit == word)
}

/// The runs of letters and of digits, in lower case. An axis in capitals starts one, as in `centroidZ`.
fn words(text: &str) -> Vec<String> {
    let (letters, kind) = (Vec::from_iter(text.chars()), |letter: &char| (letter.is_alphabetic(), letter.is_numeric()));
    let runs = letters.chunk_by(|a, b| kind(a) == kind(b) && !(a.is_lowercase() && ('X'..='Z').contains(b)));
    runs.filter(|run| run[0].is_alphanumeric()).map(|run| String::from_iter(run).to_lowercase()).collect()
}

fn parse(names: &[impl AsRef<str>]) -> Vec<Name> {
    names.iter().map(|name| Name::new(name.as_ref())).collect()
}

/// The role of each column. A role's own name wins over other spellings, and two of those cancel each other.
pub fn roles(names: &[String]) -> Vec<Option<&'static str>> {
    let parsed = parse(names);
    let spelled: Vec<_> = parsed.iter().map(|name| name.role(&parsed)).collect();
    let exact: Vec<_> = names.iter().map(|name| role(without_brackets(name).0)).collect();
    let is_alone = |role: &&'static str| spelled.iter().filter(|&&other| other == Some(role)).count() == 1;
    exact.iter().zip(&spelled).map(|(exact, spelled)| exact.or(spelled.filter(is_alone))).collect()
}

/// The first of `names` that may hold velocities.
pub fn velocity_among(names: &[impl AsRef<str>]) -> Option<&str> {
    let parsed = parse(names);
    parsed.iter().position(|name| name.resembles_velocity(&parsed)).map(|at| names[at].as_ref())
}

/// The first of `names` that may hold the coordinate along `axis`.
pub fn coordinate_among<'a>(names: &[&'a str], axis: &str) -> Option<&'a str> {
    let parsed = parse(names);
    parsed.iter().position(|name| name.resembles_coordinate(axis, &parsed)).map(|at| names[at])
}

/// Whether a name is that of a frame's number, and whether it is that of a time.
pub fn frame_or_time(name: &str) -> [bool; 2] {
    let name = Name::new(name).words.concat();
    [FRAME.contains(&&*name), TIME.contains(&&*name)]
}

/// Whether a name, or a word of prose, is one for a cell.
pub fn resembles_cell(name: &str) -> bool {
    let is_cell =
        |word: &String| ["box", "boxsize", "lbox", "cell", "unitcell", "celldm", "lattice", "tv"].contains(&&**word);
    words(name).iter().any(is_cell)
}

/// Refuses `columns` if they skip one that may hold what is wanted and lacking, or mix units in a vector. A `row`
/// shows which hold numbers, where the file's author chose the names.
pub fn check(names: &[impl AsRef<str>], row: &[String], columns: &Columns, options: &Options) -> Result<()> {
    let advice = format!("give each column a role with {COLUMNS}, with _ for those to skip");
    let (parsed, position) = (parse(names), columns.position());
    let skipped = |resembles: &dyn Fn(usize) -> bool| {
        columns.skipped().find(|&at| at < parsed.len() && resembles(at)).map(|at| quoted(names[at].as_ref()))
    };
    // Numbers right after the last coordinate may be the next one, unless their name says otherwise.
    let continues_position = |at: usize| {
        let is_next =
            position.last() == Some(&at.wrapping_sub(1)) && row.get(at).and_then(|text| number(text)).is_some();
        is_next && parsed[at].is_obscure() && !parsed[at].resembles_velocity(&parsed)
    };
    for axis in &AXES[position.len()..] {
        if let Some(name) = skipped(&|at| parsed[at].resembles_coordinate(axis, &parsed) || continues_position(at)) {
            bail!(
                Cause::Ambiguous,
                "no column is named {axis}, and {name} may or may not be that coordinate; {advice}"
            );
        }
    }
    if let Some(axis) = columns.axes_without_velocity().next().filter(|_| options.wants(Property::Velocity))
        && let Some(name) = skipped(&|at| parsed[at].resembles_velocity(&parsed))
    {
        let axis = AXES[axis];
        bail!(Cause::Ambiguous, "no column is named v{axis}, and {name} may or may not hold a velocity; {advice}");
    }
    let velocity = columns.components(Property::Velocity).filter(|_| options.wants(Property::Velocity));
    let with_unit = [position, velocity.into_iter().flatten().flatten().collect()]
        .map(|vector| Vec::from_iter(vector.into_iter().filter(|&at| !parsed[at].unit.is_empty())));
    for pair in with_unit.iter().flat_map(|vector| vector.windows(2)) {
        let [first, second] = [pair[0], pair[1]].map(|at| quoted(names[at].as_ref()));
        ensure!(
            parsed[pair[0]].unit == parsed[pair[1]].unit,
            Cause::Ambiguous,
            "{first} and {second} differ in their unit; convert one, or give the roles with {COLUMNS} to take them as \
             they are"
        );
    }
    Ok(())
}
