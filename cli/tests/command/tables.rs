//! Tables as people and spreadsheets write them.

use crate::common::*;

const ROWS: [f64; 6] = [0.5, 1.25, -3.0, 4.0, 5.5, 6.0];

#[test]
fn every_dialect_gives_the_same_rows() {
    for text in [
        "0.5,1.25,-3\n4,5.5,6\n",
        "0.5, 1.25, -3,\n4, 5.5, 6,\n,,,\n",
        "0.5,\t1.25,\t-3\n4,\t5.5,\t6\n",
        "  0.5   1.25\t-3\n\n  4 5.5 6\n",
        "0.5\t\t1.25\t-3\n4\t5.5\t\t6\n",
        "0,5;1,25;-3\n4;5,5;6\n",
        "0,5 1,25 -3\n4 5,5 6\n",
        "0,5\t1,25\t-3\n4\t5,5\t6\n",
        "x,y,z\n\"0,5\",\"1,25\",-3\n4,\"5,5\",6\n",
        "name,x,y,z\n1;2;3;4,0.5,1.25,-3\nb,4,5.5,6\n",
        "x|y|z\n0.5|1.25|-3\n4|5.5|6\n",
        "5.0D-01 1.25d0 -3\n4 5.5 +6\n",
        "\"Z\", \"id\", \"X\" ,\"Y\"\n-3,1,0.5,1.25\n6,2,4,5.5\n",
        ",x,y,z\n0,0.5,1.25,-3\n1,4,5.5,6\n",
        "x (nm),y (nm),z [nm]\n0.5,1.25,-3\n4,5.5,6\n",
        "atom name\tx\ty\tz\tnote\nC 1\t0.5\t1.25\t-3\t\n\t4\t5.5\t6\ta b\n",
        "name,x,y,z\n\"a, b;\nc\",0.5,1.25,-3\n5\" disk,4,5.5,6\n",
        "species x y z vx vy vz mass softening radius\nX 0.5 1.25 -3 0 0 0 1 1 1\nY 4 5.5 6 0 0 0 1 1 1\n",
        "# id z y x\n1 -3 1.25 0.5\n# x and y\n2 6 5.5 4\n",
        "# columns: id x y z\n1,0.5,1.25,-3\n2,4,5.5,6\n",
        "# the x values\n0.5 1.25 -3\n4 5.5 6\n",
        "# points with x and y in meters\n0.5 1.25 -3\n4 5.5 6\n",
        "sep=;\nRun 5;;\nRows;2;\n;;\nx;y;z\n0,5;1,25;-3\n4;5,5;6\n",
        "Positions x y z\n2\n\nx y z\n0.5 1.25 -3\n4 5.5 6\n",
    ] {
        let particles = read("a.csv", text);
        assert_eq!((values(&particles), particles.dimensions), (ROWS.to_vec(), 3), "{text}");
        assert_eq!(particles.warnings, [""; 0], "{text}");
    }
}

#[test]
fn given_columns_override_the_header_or_stand_in_for_it() {
    for header in ["", "x,y,z,w\n", "Point ID,Points 0,Points 1,Points 2\n", "# anything\n"] {
        let text = format!("{header}Ar,0.5,1.25,-3\nAr,4,5.5,6\n");
        let particles = try_read("points", &text, Some("species,x,y,z")).unwrap();
        assert_eq!((values(&particles), particles.warnings), (ROWS.to_vec(), vec![]), "{text}");
    }
}

#[test]
fn the_coordinates_present_give_the_dimension() {
    for (text, dimensions) in [("1\n2\n", 1), ("mass,x\n9,1\n9,2\n", 1), ("1,2\n", 2), ("y x id\n2 1 7\n", 2)] {
        let particles = read("a.dat", text);
        assert_eq!((values(&particles), particles.dimensions), (vec![1.0, 2.0], dimensions), "{text}");
    }
}

#[test]
fn skipped_columns_may_hold_any_bytes() {
    assert_eq!(values(&read("a.csv", b"n\xe4me,x\n\xc5,1\nNaN,2\n")), [1.0, 2.0]);
}

#[test]
fn doubtful_readings_come_with_a_warning() {
    let report = [
        "x;y\n1,234;2\n",
        "0,1,2\n0.5,1.5,2.5\n",
        "Argon atoms\n1 2 3\n",
        "color,x\n#ff0000,1\nred,2\n",
        "x,y\n0.25,0.50\n1.5,0.7",
    ]
    .map(|text| {
        let particles = read("a.csv", text);
        format!("{text:?}\n  {:?}\n  {}\n", values(&particles), particles.warnings.join("\n  "))
    });
    insta::assert_snapshot!(report.concat());
}
