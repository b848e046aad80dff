//! No number is rounded into another answer.

use zip::CompressionMethod::Stored;

use crate::common::folder::Folder;
use crate::common::*;

fn singles(values: [f32; 2]) -> Vec<u8> {
    npy("'<f4'", false, "(2,)", values.map(f32::to_le_bytes).as_flattened())
}

#[test]
fn wider_targets_and_radii_are_not_rounded_to_the_positions() {
    let radii = doubles("(2,)", &[1.0 + 1e-12; 2]);
    let folder = Folder::with([
        ("a.npy", singles([0.0, 4.0])),
        ("t.txt", "0.999999999999\n".into()),
        ("a.npz", npz_of(&[("position", &singles([0.0, 1.0])), ("radius", &radii)], Stored)),
    ]);
    for (words, pairs) in [
        ("neighbors a.npy --targets t.txt --cutoff 1", 1),
        ("nearest a.npy --targets t.txt --cutoff 1 -k 1", 1),
        ("neighbors a.npz --rule max", 2),
    ] {
        let found = folder.json(&format!("{words} -o out.npz"));
        assert_eq!((&found["pairs"], &found["precision"]), (&pairs.into(), &"f32".into()), "{words}");
        assert_eq!(folder.array::<f32>("out.npz", "distance"), vec![1.0; pairs]);
        assert_eq!(folder.json(&format!("{words} --precision f32"))["pairs"], 0, "{words}");
    }
    folder.json("nearest a.npy --targets t.txt -k 2 --kth-only -o out.npz");
    assert_eq!(folder.array::<f32>("out.npz", "distance"), [3.0]);
}

#[test]
fn a_mass_that_would_overflow_or_vanish_is_quoted() {
    for (mass, precision) in [("1e400", "f64"), ("1e-400", "f64"), ("2e40", "f32"), ("3e-44", "f32")] {
        let folder = Folder::with([("a.csv", BODIES.replace("\n8,", &format!("\n{mass},")))]);
        assert!(folder.error(&format!("gravity a.csv --precision {precision}")).contains(mass), "{mass}");
    }
}

#[test]
fn coordinates_that_are_integers_over_2_to_the_53_are_refused() {
    for (integer, is_held) in [(-(1_i64 << 53), true), ((1 << 53) + 1, false), (-(1 << 60), false)] {
        for (name, content) in [
            ("a.csv", format!("x\n{integer}\n").into()),
            ("a.xyz", format!("1\n\nH 0 {integer} 0\n").into()),
            ("a.dump", LAMMPS.replace("2.0000", &integer.to_string()).into()),
            ("a.npy", npy("'<i8'", false, "(1,)", &integer.to_le_bytes())),
        ] {
            let found = try_read(name, content, None).map(|particles| values(&particles).contains(&(integer as f64)));
            assert_eq!(found.map_err(|message| message.contains("2^53")), if is_held { Ok(true) } else { Err(true) });
        }
    }
}
