//! Tables as people and spreadsheets write them.

use crate::common::folder::Folder;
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
        "x [m] y [m] z [m]\n0.5 1.25 -3\n4 5.5 6\n",
        "# z (light years) y (light years) x (light years)\n-3 1.25 0.5\n6 5.5 4\n",
        "x / nm  y / nm  z / nm\n0.5 1.25 -3\n4 5.5 6\n",
        "x_m,y_m,z_m\n0.5,1.25,-3\n4,5.5,6\n",
        "x,y,Elevation (m)\n0.5,1.25,-3\n4,5.5,6\n",
        "x,y,z,elevation,x_m\n0.5,1.25,-3,9,9\n4,5.5,6,9,9\n",
        "posZ;Pos.y;x_pos\n-3;1.25;0.5\n6;5.5;4\n",
        "Idp,Points:0,Points:1,Points:2,Points:Magnitude\n1,0.5,1.25,-3,9\n2,4,5.5,6,9\n",
        "//X,Y,Z,R\n0.5,1.25,-3,255\n4,5.5,6,0\n",
        "% Model: a.mph\n% Dimension: 3\n% x   y   z   T (K) @ t=0\n0.5 1.25 -3 300\n4 5.5 6 300\n",
        "0,1,2\n0.5,1.25,-3.0\n4.0,5.5,6.0\n",
        ",0,1,2\n0,0.5,1.25,-3\n1,4,5.5,6\n",
        "     0     1    2\n0  0.5  1.25 -3.0\n1  4.0  5.50  6.0\n",
        "     x     y    z\n7  0.5  1.25 -3.0\n3  4.0  5.50  6.0\n",
        "\"x\" \"y\" \"z\"\n\"5\" 0.5 1.25 -3\n\"9\" 4 5.5 6\n",
        "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",0.5,1.25,-3\n\"2\",4,5.5,6\n",
        "//X Y Z\n2\n0.5 1.25 -3\n4 5.5 6\n",
        "      x     y    z\nid\n7   0.5  1.25 -3.0\n3   4.0  5.50  6.0\n\n[2 rows x 3 columns]\n",
        "id,x,y,z\n1,0.5,1.25,-3\n#2,9,9,9\n3,4,5.5,6\n",
        "x,y,z\n1,0.5,1.25,-3\n2,4,5.5,6\n",
        "name \"x (m)\" y z\n\"star 1\" 0.5 1.25 -3\n\"star 2\" 4 5.5 6\n",
        "| x | y | z |\n|---:|--:|--:|\n| 0.5 | 1.25 | -3 |\n| 4 | 5.5 | 6 |\n",
        "=== ==== ===\nx   y    z\n=== ==== ===\n0.5 1.25 -3\n4   5.5  6\n=== ==== ===\n",
        "frame,t,id,x,y,z\n7,0.1,1,0.5,1.25,-3\n7,0.2,2,4,5.5,6\n",
        "# t = 0\n0.5 1.25 -3\n4 5.5 6\n# time 3.5 s\n",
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
    let report = ["x;y\n1,234;2\n", "Argon atoms\n1 2 3\n", "x,y\n0.25,0.50\n1.5,0.7"].map(|text| {
        let particles = read("a.csv", text);
        format!("{text:?}\n  {:?}\n  {}\n", values(&particles), particles.warnings.join("\n  "))
    });
    insta::assert_snapshot!(report.concat());
}

#[test]
fn what_has_two_readings_is_refused_until_the_columns_are_given() {
    for (text, cause, columns, first) in [
        ("x,y,height\n1,2,3\n", "height", "x,y,_", &[1.0, 2.0][..]),
        ("x,y,z_top,z_bottom\n1,2,3,4\n", "z_top", "x,y,_,z", &[1.0, 2.0, 4.0]),
        ("x,y,z_m,z_km\n1,2,3,4\n", "z_m", "x,y,z,_", &[1.0, 2.0, 3.0]),
        ("x (m),y (m),z (km)\n1,2,3\n", "unit", "x,y,z", &[1.0, 2.0, 3.0]),
        ("0,1,2\n3,4,5\n", "header", "x,y,z", &[0.0, 1.0, 2.0]),
        ("# particle id x y\n7 1 2\n", "4 words", "_,x,y", &[1.0, 2.0]),
        ("x,y,zloc\n1,2,3\n", "zloc", "x,y,z", &[1.0, 2.0, 3.0]),
        ("x,y,zum\n1,2,3\n", "zum", "x,y,z", &[1.0, 2.0, 3.0]),
        ("x,y,centroidZ\n1,2,3\n", "centroidZ", "x,y,z", &[1.0, 2.0, 3.0]),
        ("X,Y,Slice\n1,2,3\n", "Slice", "x,y,_", &[1.0, 2.0]),
        ("0,0.5,2\n1,1,2\n2,1,3\n3,1,4\n4,1,5\n", "number the rows", "_,x,y", &[0.5, 2.0]),
        ("x,Frame\n1,0\n2,1\n", "another frame", "x,_", &[1.0, 2.0]),
        ("t (s),id,x\n0,1,1\n0,2,2\n0.5,1,3\n", "line 4: by column 1", "_,id,x", &[1.0, 2.0, 3.0]),
        ("# t=0\n1 2\n\n# t = 0.5\n3 4\n", "t = 0.5", "x,y", &[1.0, 2.0, 3.0, 4.0]),
        ("# x y\n1 2\n#x y\n3 4\n", "line 4: by the comment", "x,y", &[1.0, 2.0, 3.0, 4.0]),
        ("# x,y\n1,2\n# x,y\n3,4\n", "another frame", "x,y", &[1.0, 2.0, 3.0, 4.0]),
        ("x y\n5 1 2\n3 1 2\n", "2 columns", "_,x,y", &[1.0, 2.0]),
    ] {
        assert!(try_read("a.csv", text, None).unwrap_err().contains(cause), "{text}");
        assert!(values(&try_read("a.csv", text, Some(columns)).unwrap()).starts_with(first), "{text}");
    }
    for (text, cause) in [
        ("color,x\n#ff0000,1\nred,2\n", "#ff0000"),
        ("name,x\n#1,1\n#2,2\n", "#1"),
        ("x y\n1 2\n... ...\n", "left rows out"),
    ] {
        assert!(try_read("a.csv", text, None).unwrap_err().contains(cause), "{text}");
    }
    assert_eq!(read("a.csv", "x,y,force_x,force_z,v_z,zone\n1,2,0,0,0,0\n").dimensions, 2);
}

#[test]
fn numbers_right_after_y_may_be_z_unless_their_name_says_otherwise() {
    let file = |name: &str, value: &str| try_read("a.csv", format!("Easting,Northing,{name}\n1,2,{value}\n"), None);
    for name in ["h", "H (m)", "RL", "level", "Höhe", "ｚ", "𝑧", "Ζ", "col3", "\"\""] {
        assert!(file(name, "3.5").unwrap_err().contains("no column is named z"), "{name}");
    }
    for name in ["temperature", "type", "charge", "T (K)", "rho", "θ", "fx", "idx", "v_z", "radius"] {
        assert_eq!(values(&file(name, "3.5").unwrap()), [1.0, 2.0], "{name}");
    }
    assert_eq!(values(&file("el", "Ar").unwrap()), [1.0, 2.0]);
}

#[test]
fn a_first_row_that_encloses_the_others_may_be_their_box() {
    let rows = |order: fn(u32) -> [u32; 3]| -> String {
        (0..11).map(order).map(|[x, y, z]| format!("{x}.5 {y}.5 {z}.5\n")).collect()
    };
    let (scattered, sorted) = (rows(|i| [i, i * 3 % 11, i * 7 % 11]), rows(|i| [10 - i; 3]));
    let boxed = format!("12 12 11\n{scattered}");
    assert!(try_read("a.txt", &boxed, None).unwrap_err().starts_with("line 1: this row may be a particle"));
    assert_eq!(try_read("a.txt", &boxed, Some("x,y,z")).unwrap().count(), 12);
    let tops = ["x y z\n12 12 11\n", "1e9 1e9 1e9\n", "12 12 10.5\n"];
    for text in tops.map(|top| format!("{top}{scattered}")).into_iter().chain([format!("12 12 12\n{sorted}")]) {
        assert_eq!(read("a.txt", &text).count(), 12, "{text}");
    }
}

#[test]
fn a_velocity_is_used_or_refused_and_never_skipped() {
    let file = |names: &str| Folder::with([("a.csv", format!("x,y,z,m,{names}\n0,0,0,2,1,2,3\n0,0,1,0,0,0,0\n"))]);
    let words = "simulate a.csv --softening 1 --dt 1 --steps 0";
    for names in ["v_x,v_y,v_z", "Vel:0,Vel:1,Vel:2", "vx,velocityY,Vel.z [m/s]", "vel1,vel2,vel3", "vx_km_s,vy,vz"] {
        assert_eq!(file(names).json(words)["momentum"], serde_json::json!([2.0, 4.0, 6.0]), "{names}");
    }
    for names in ["u,v,w", "px,py,pz", "vx,vy,other", "v1,v2,v3", "xdot,ydot,zdot", "a,b,velocity"] {
        assert!(file(names).error(words).contains("velocity"), "{names}");
        file(names).json("gravity a.csv --softening 1");
    }
    for names in [
        "vxcm,vycm,vzcm",
        "vr,vphi,vtheta",
        "c_v[1],c_v[2],c_v[3]",
        "dx,dy,dz",
        "x',y',z'",
        "ẋ,ẏ,ż",
        "xp,yp,zp",
        "p1,p2,p3",
    ] {
        assert!(file(names).error(words).contains("may or may not hold a velocity"), "{names}");
    }
    assert!(file("vx (km/s),vy (km/s),vz (m/s)").error(words).contains("differ in their unit"));
    for names in ["u,rho,level", "fx,fy,fz", "a_x,a_y,a_z", "x0,y0,z0", "xu,yu,zu"] {
        assert_eq!(file(names).json(words)["kinetic_energy"], 0.0, "{names}");
    }
}

#[test]
fn rows_keep_their_numbers_across_the_blocks_of_a_long_table() {
    let rows: String = (0..60_000).map(|row| format!("\"a\r\nb\",{row}\r\n")).collect();
    assert!(values(&read("a.csv", format!("name,x\r\n{rows}"))).into_iter().eq((0..60_000).map(f64::from)));
    assert!(try_read("a.csv", format!("name,x\r\n{rows}c,d\r\n"), None).unwrap_err().starts_with("line 120002:"));
}

#[test]
fn two_spellings_of_a_species_are_a_question() {
    let folder = Folder::with([("a.csv", "species,x\nAr,0\nAr,1\nAR,2\n")]);
    let words = "rdf a.csv --box 9 --cutoff 3 --species Ar";
    assert!(folder.error(words).contains("--species-case"));
    assert_eq!(
        ["ignore", "match"].map(|case| folder.json(&format!("{words} --species-case {case}"))["pairs"].clone()),
        [3, 1]
    );
}
