//! No damage to a file makes a reader panic or give a value that is not finite.

use nearkin_formats::Property;
use nearkin_formats::Reader;
use nearkin_formats::{Frame, Numbers};
use nearkin_testkit as testkit;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::common::*;

/// Numbers at the edges of their types, and words that mean something to some format.
const WORDS: &str = "0|-1|1|2|4|-0.0|nan|inf|1e308|-1e308|1e-320|1D5|1,5|2147483647|4294967296|18446744073709551615|\
    x|xs|xu|z|vx|id|mass|radius|diameter|species|pos:R:3|:R:9999999999|pbc=|Lattice=|Properties=|xy xz yz|abc origin|pp|\
    ITEM: ATOMS|ITEM: TIME|END|MODEL|CRYST1|ATOM  |True|'>f4'|'<i8'|()|(0, 3)|#|;|,|=|:|\"|'|(|[| |\t|\n|\r|\0|\u{e9}|\u{feff}|";

#[derive(Clone, Debug)]
enum Edit {
    Byte(u8),
    Insert(&'static str),
    /// Takes the place of the letters and digits around it.
    Word(&'static str),
    Remove(usize),
    /// Inserts so many bytes from elsewhere in the file.
    Copy(Index, usize),
}

impl Edit {
    fn any() -> impl Strategy<Value = Self> {
        let word = || select(WORDS.split('|').collect::<Vec<_>>());
        prop_oneof![
            1 => any::<u8>().prop_map(Self::Byte),
            1 => word().prop_map(Self::Insert),
            3 => word().prop_map(Self::Word),
            1 => (1..40_usize).prop_map(Self::Remove),
            1 => (any::<Index>(), 1..80_usize).prop_map(|(from, length)| Self::Copy(from, length)),
        ]
    }

    fn apply(&self, file: &mut Vec<u8>, at: Index) {
        let (at, end) = (at.index(file.len() + 1), file.len());
        let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b".-".contains(byte);
        let (range, bytes) = match *self {
            Self::Byte(byte) => (at..end.min(at + 1), vec![byte]),
            Self::Insert(word) => (at..at, word.into()),
            Self::Word(word) => {
                let before = file[..at].iter().rev().take_while(in_word).count();
                (at - before..at + file[at..].iter().take_while(in_word).count(), word.into())
            }
            Self::Remove(length) => (at..end.min(at + length), vec![]),
            Self::Copy(from, length) => (at..at, file[from.index(end + 1)..].iter().take(length).copied().collect()),
        };
        file.splice(range, bytes);
    }
}

/// Every format, also with what only some jobs read.
fn files() -> Vec<(&'static str, Vec<u8>)> {
    let tilted = "ITEM: TIME\n0.5\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS xy xz yz pp pp pp\n0 5 1\n0 4 0\n0 4 0\n\
                  ITEM: ATOMS id element xs ys zs vx vy vz mass\n2 H 0.5 0.25 0 1 2 3 4\n1 O 0 0.5 0.75 0 0 0 8\n";
    let extended = "2\nProperties=species:S:1:mass:R:1:pos:R:3:velocity:R:3\nH 1 0 0 0 1 2 3\nO 2 1 1 1 0 0 0\n";
    let mut files = every_format();
    files.extend([
        ("tilted.dump", tilted.into()),
        ("extended.xyz", extended.into()),
        ("bodies.csv", BODIES.into()),
        ("titled.csv", format!("A title\n\n{}", BODIES.replace(',', ";").replace('.', ",")).into()),
        ("bodies.tipsy", tipsy_of(0.5, RECORDS)),
        ("frames.npy", doubles("(3, 1, 3)", &POINTS)),
        ("snapshot.npz", own_file("tests/data/version-1.npz")),
    ]);
    files
}

/// Whether each particle has all its values, and these are finite.
fn is_sound(particles: &Frame) -> bool {
    let holds = |numbers: &Numbers, each: usize| match numbers {
        Numbers::F32(values) => values.len() == each * particles.count() && values.iter().all(|at| at.is_finite()),
        Numbers::F64(values) => values.len() == each * particles.count() && values.iter().all(|at| at.is_finite()),
    };
    let width = |property| if property == Property::Velocity { 3 } else { 1 };
    holds(&particles.coordinates, particles.dimensions)
        && particles.properties.iter().all(|(&property, numbers)| holds(numbers, width(property)))
        && particles.cell.is_none_or(|cell| cell.vectors.as_flattened().iter().all(|value| value.is_finite()))
        && particles.warnings.iter().all(|warning| !warning.contains(char::is_control))
}

#[test]
fn every_prefix_is_called_truncated_or_is_right() {
    for (name, content) in every_format() {
        let whole = read(name, &content);
        let is_table = name.ends_with("csv") || name.ends_with("txt");
        for length in 1..content.len() {
            let prefix = &content[..length];
            let shown = String::from_utf8_lossy(prefix);
            match try_read(name, prefix, None) {
                Err(message) => assert!(message.contains("truncated"), "{name}: {message}\n{shown}"),
                // A table declares no length, so its first rows are a table too.
                Ok(part) if is_table && part.warnings.is_empty() => {
                    assert!(POINTS.starts_with(&values(&part)), "{shown}")
                }
                // Before a second row, nothing shows how long its numbers should be.
                Ok(part) if is_table => assert!(part.count() <= 1, "{shown}"),
                Ok(part) => assert_eq!((values(&part), part.cell), (values(&whole), whole.cell), "{name}\n{shown}"),
            }
        }
    }
}

#[test]
fn a_changed_byte_gives_finite_values_or_a_printable_message() {
    for (name, content) in every_format() {
        for at in 0..content.len() {
            for byte in [b'"', b'9', 0x1b, 0xff] {
                let mut changed = content.clone();
                changed[at] = byte;
                let is_fine = match try_read(name, changed, None) {
                    Ok(particles) => is_sound(&particles),
                    Err(message) => !message.contains(char::is_control),
                };
                assert!(is_fine, "{name}: {byte} at {at}");
            }
        }
    }
}

proptest! {
    #![proptest_config(testkit::proptest_config(2000))]

    #[test]
    fn any_edits_give_sound_particles_or_a_printable_message(
        (name, mut file) in select(files()),
        edits in prop::collection::vec((Edit::any(), any::<Index>()), 1..4),
        frame in select(vec![None, Some("0"), Some("1"), Some("-2")]),
        properties in select(vec![&[][..], &[Property::Mass, Property::Velocity]]),
        species: bool,
    ) {
        file = file.repeat(if frame.is_some_and(|frame| frame != "0") { 2 } else { 1 });
        edits.iter().for_each(|(edit, at)| edit.apply(&mut file, *at));
        let reader = Reader::new().frame(frame.map(|frame| frame.parse().unwrap()));
        let reader = reader.properties(properties).species(species).history(!properties.is_empty());
        match try_read_with(name, &file, reader) {
            Ok(particles) => prop_assert!(is_sound(&particles), "{particles:?}\n{}", file.escape_ascii()),
            Err(message) => prop_assert!(!message.contains(char::is_control), "{message:?}"),
        }
    }
}
