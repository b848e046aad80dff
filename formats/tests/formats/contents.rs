//! Each format gives the particles and the cell that the file holds.

use crate::common::*;
use nearkin_formats::{Cell, Numbers, Precision};

#[test]
fn every_format_gives_the_same_points_in_its_own_precision() {
    for (name, content) in every_format() {
        let particles = read(name, &content);
        assert_eq!((values(&particles), particles.dimensions), (POINTS.to_vec(), 3), "{name}");
        assert_eq!(matches!(particles.coordinates, Numbers::F32(_)), name.ends_with("tipsy"), "{name}");
        assert_eq!(particles.warnings, [""; 0], "{name}");
        assert_eq!(read(&name.to_uppercase(), &content), particles, "{name}");
    }
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    for (name, text) in [("a.xyz", XYZ), ("a.gro", GRO), ("a.pdb", PDB), ("a.dump", LAMMPS), ("a.csv", CSV)] {
        let clean = read(name, text);
        let last_line = text.trim_end().rfind('\n').unwrap();
        let variants: [Vec<u8>; 9] = [
            text.replace('\n', "\r\n").into(),
            text.replace('\n', "\r").into(),
            text.replace('\n', " \n").into(),
            text.to_lowercase().into(),
            if name == "a.dump" { text } else { text.trim_end() }.into(),
            format!("\u{feff}{text}").into(),
            format!("{text}\n  \n").into(),
            format!("{}\n{}", &text[..last_line], &text[last_line..]).into(),
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ];
        for (index, variant) in variants.iter().enumerate() {
            let particles = read(name, variant);
            assert_eq!((values(&particles), particles.cell), (values(&clean), clean.cell), "{name}, variant {index}");
        }
    }
}

#[test]
fn decimal_commas_and_fortran_exponents_are_numbers() {
    for (name, text) in [("a.xyz", XYZ), ("a.gro", GRO), ("a.pdb", PDB), ("a.dump", LAMMPS)] {
        assert_eq!(read(name, text.replace('.', ",")), read(name, text), "{name}");
    }
    assert_eq!(values(&read("a.xyz", "1\n\nH 1.0D+00 -2.5d-1 \u{2212}3E1\n")), [1.0, -0.25, -30.0]);
    let head = &LAMMPS[..LAMMPS.find("ITEM: BOX").unwrap()].replace('3', "1");
    for (name, text) in [
        ("a.xyz", "1\nLattice=\"4.0D+00 0 0 0 4.0D+00 0 0 0 4.0D+00\"\nH 5.0D-01 1.0D+00 2.5D+01\n".into()),
        ("a.gro", "\n1\n    1AR      AR    1 5.0D-01 1.0D+00 2.5D+01\n 4.0D+00 4.0D+00 4.0D+00\n".into()),
        ("a.pdb", format!("CRYST1 4.0D+00 4.0D+00 4.0D+00 9D1 9D1 9D1\n{:30} 5.0D-01 1.0D+00 2.5D+01\nEND\n", "ATOM")),
        (
            "a.dump",
            format!(
                "{head}ITEM: BOX BOUNDS pp pp pp\n{}ITEM: ATOMS x y z\n5.0D-01 1.0D+00 2.5D+01\n",
                "0 4D0\n".repeat(3)
            ),
        ),
        ("a.txt", " 5.0D-01 1.0D+00 2.5D+01\n".into()),
    ] {
        let particles = read(name, text);
        assert_eq!(values(&particles), [0.5, 1.0, 25.0], "{name}");
        assert_eq!(particles.cell.map(|cell| cell.vectors[2][2]), (name != "a.txt").then_some(4.0), "{name}");
    }
}

#[test]
fn a_title_may_hold_a_zero_byte() {
    assert_eq!(read("a.gro", GRO.replace("argon", "argon\0\0")), read("a.gro", GRO));
    assert_eq!(read("a.pdb", format!("TITLE     argon\0\n{PDB}")), read("a.pdb", PDB));
}

#[test]
fn only_the_first_frame_counts() {
    let has_frames = |name: &str| !["csv", "txt", "npz"].iter().any(|ending| name.ends_with(ending));
    for (name, content) in every_format().into_iter().filter(|(name, _)| has_frames(name)) {
        assert_eq!(read(name, content.repeat(2)), read(name, content), "{name}");
    }
    assert_eq!(read("a.xyz", format!("{XYZ}7\ncut off")), read("a.xyz", XYZ));
    let unclosed = PDB.replace("ENDMDL\nEND\n", "");
    assert_eq!(read("a.pdb", unclosed.repeat(2)), read("a.pdb", PDB));
}

#[test]
fn empty_input_has_no_particles() {
    let texts =
        [("a.xyz", "0\n\n"), ("a.gro", "\n0\n1 1 1\n"), ("a.pdb", "END\n"), ("a.csv", "x,y\n"), ("a.txt", "# no\n")];
    for (name, text) in texts {
        assert_eq!((read(name, text).count(), read(name, "").count()), (0, 0), "{name}");
    }
    assert_eq!(read("a.npy", doubles("(0, 3)", &[])).warnings, ["the file holds no particles"]);
    assert_eq!(read("a.tipsy", &tipsy(u32::to_be_bytes, [0; 3], POINTS)[..32]).count(), 0);
}

#[test]
fn xyz_comments_give_the_cell() {
    let cell = |comment: &str| read("a.xyz", format!("1\n{comment}\nH 0 0 0\n")).cell;
    let vectors = [[4.0, 0.0, 0.0], [1.0, 5.0, 0.0], [0.0, 2.0, 6.0]];
    for comment in [
        r#"Lattice="4 0 0 1 5 0 0 2 6""#,
        r#"flag note="a \" pbc=F" LATTICE = '4 0 0 1 5 0 0 2 6'"#,
        r#"Bob's name= Lattice={4 0 0 1 5 0 0 2 6} pbc="True true 1""#,
        "Lattice=[[4, 0, 0], [1, 5, 0], [0, 2, 6]] pbc=[T, T, T]",
        r#"Lattice="4,0,0,1,5,0,0,2,6""#,
    ] {
        assert_eq!(cell(comment), Some(Cell::new(vectors, [true; 3])), "{comment}");
    }
    assert_eq!(read("a.xyz", XYZ).cell, Some(Cell::new(vectors, [true, true, false])));
    for comment in ["", "water, E = -76.4 \"unclosed == =", r#"Lattice="0 0 0 0 0 0 0 0 0" pbc="F F F""#] {
        assert_eq!(cell(comment), None, "{comment}");
    }
}

#[test]
fn xyz_properties_place_the_position() {
    let text = "1\nProperties=name:S:1:force:R:3:pos:R:3:tag:I:1\n\"a b\" 9 9 9\t1 2 3 7\n";
    assert_eq!(values(&read("a.extxyz", text)), [1.0, 2.0, 3.0]);
}

#[test]
fn gro_fields_may_touch_and_have_any_precision() {
    let touching = read("a.gro", "\n1\n99999SOL    HW1999991499.500-100.2501200.125\n1500.000001600.000001700.00000\n");
    assert_eq!(values(&touching), [1499.5, -100.25, 1200.125]);
    assert_eq!(touching.cell.unwrap().vectors, [[1500.0, 0.0, 0.0], [0.0, 1600.0, 0.0], [0.0, 0.0, 1700.0]]);

    let wide =
        "\n1\n    1CAFÉ    C.    1   0.03125   1.00000  -2.50000  0.100000  0.100000  0.100000\n1 2 3 4 5 6 7 8 9\n";
    assert_eq!(values(&read("a.gro", wide)), [0.03125, 1.0, -2.5]);
    assert_eq!(read("a.gro", wide).cell.unwrap().vectors, [[1.0, 4.0, 5.0], [6.0, 2.0, 7.0], [8.0, 9.0, 3.0]]);
    assert_eq!(read("a.gro", "\n0\n0 0 0\n").cell, None);
}

#[test]
fn cryst1_gives_the_cell_unless_it_is_a_placeholder() {
    let cell = |line: &str| read("a.pdb", format!("CRYST1{line}\nEND\n")).cell;
    assert_eq!(read("a.pdb", PDB).cell.unwrap().vectors, [[4.0, 0.0, 0.0], [0.0, 5.0, 0.0], [0.0, 0.0, 6.0]]);
    assert_eq!(cell("    1.000    1.000    1.000  90.00  90.00  90.00 P 1"), None);
    assert_eq!(cell("    0.000    0.000    0.000   0.00   0.00   0.00"), None);

    let [a, b, c] = cell("10000.00020000.00030000.000  70.00 100.00 120.00").unwrap().vectors;
    let dot = |u: [f64; 3], v: [f64; 3]| u[0] * v[0] + u[1] * v[1] + u[2] * v[2];
    let angle = |u, v| (dot(u, v) / (dot(u, u) * dot(v, v)).sqrt()).acos().to_degrees();
    let found = [dot(a, a).sqrt(), dot(b, b).sqrt(), dot(c, c).sqrt(), angle(b, c), angle(a, c), angle(a, b)];
    for (found, given) in found.into_iter().zip([1e4, 2e4, 3e4, 70.0, 100.0, 120.0]) {
        assert!((found / given - 1.0).abs() < 1e-14, "{found} is not {given}");
    }
}

#[test]
fn pdb_needs_no_end_and_skips_other_records() {
    let text = "ATOM 100000 AR    AR A   1    -100.500-200.250-300.125
ANISOU    1 AR    AR A   1      640   1000   1160    345   -225   -118
TER
";
    let particles = read("a.pdb", text);
    assert_eq!((values(&particles), particles.cell), (vec![-100.5, -200.25, -300.125], None));
    assert_eq!(particles.warnings, ["there is no END record; the file is taken as complete"]);
}

#[test]
fn tipsy_is_recognized_under_any_name() {
    assert_eq!(values(&read("run.00128", tipsy(u32::to_be_bytes, [1; 3], POINTS))), POINTS);
}

#[test]
fn npy_takes_any_order_and_any_integer() {
    let by_column: Vec<u8> = [1.0_f32, 3.0, 5.0, 2.0, 4.0, 6.0].iter().flat_map(|value| value.to_be_bytes()).collect();
    let particles = read("a.npy", npy("'>f4'", true, "(3, 2)", &by_column));
    assert_eq!((particles.coordinates, particles.dimensions), (Numbers::F32(vec![1., 2., 3., 4., 5., 6.]), 2));

    for (element, data, value) in [
        ("'|i1'", &[0xfe][..], -2.0),
        ("'|u1'", &[0xfe], 254.0),
        ("'>i2'", &[0xff, 0], -256.0),
        ("'<u4'", &[0, 1, 0, 0], 256.0),
        ("'<i8'", &[0xff; 8], -1.0),
    ] {
        let particles = read("a.npy", npy(element, false, "(1,)", data));
        assert_eq!((particles.coordinates, particles.dimensions), (Numbers::F64(vec![value]), 1), "{element}");
    }
}

#[test]
fn columns_pick_from_an_array() {
    let array = doubles("(2, 4)", &[f64::NAN, 2.0, 9.0, 1.0, f64::NAN, 4.0, 9.0, 3.0]);
    assert_eq!(values(&try_read("a.npy", array, Some("_,Y,mass,x")).unwrap()), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn narrowing_rounds_and_refuses_overflow() {
    let mut particles = read("a.csv", "x,y\n0.1,2\n");
    particles.convert(Precision::F32).unwrap();
    assert_eq!(particles.coordinates, Numbers::F32(vec![0.1, 2.0]));
    particles.convert(Precision::F64).unwrap();
    assert_eq!(particles.coordinates, Numbers::F64(vec![0.1_f32.into(), 2.0]));
    let error = read("a.csv", "x,y\n0,0\n1,-1e39\n").convert(Precision::F32).unwrap_err();
    assert_eq!(error.to_string(), "particle 1 has y = -1e39, which overflows f32; use the precision f64");
}

#[test]
fn an_array_beside_too_few_columns_may_be_the_next_coordinate() {
    let flat = ("position", "(2, 2)", &[0.0, 1.0, 2.0, 3.0][..]);
    for name in ["z", "elevation", "pos_z"] {
        let error = try_read("a.npz", archive(&[flat, (name, "(2,)", &[4.0, 5.0])]), None).unwrap_err();
        assert!(error.contains("may or may not be z"), "{error}");
    }
    // A redshift.
    assert_eq!(read("a.npz", archive(&[flat, ("z", "()", &[0.5]), ("zone", "(2,)", &[4.0, 5.0])])).dimensions, 2);
}
