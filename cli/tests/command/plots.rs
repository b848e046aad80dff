//! `--plot`.

use std::fs;

use crate::common::folder::Folder;
use crate::common::*;

/// The texts of the SVG that a job draws.
fn texts(folder: &Folder, words: &str) -> Vec<String> {
    folder.json(&format!("{words} --device cpu --plot out.svg"));
    let svg = folder.text("out.svg");
    fs::remove_file(folder.path("out.svg")).unwrap();
    assert!(svg.ends_with("</svg>\n") && !svg.contains("NaN"), "{words}");
    let lines: Vec<&str> = svg.lines().collect();
    lines
        .windows(2)
        .filter(|pair| pair[0].starts_with("<text") && !pair[1].is_empty())
        .map(|pair| pair[1].into())
        .collect()
}

#[test]
fn titles_and_axes() {
    let folder = Folder::with([
        ("argon.xyz", &own_file("../samples/argon.xyz")[..]),
        ("bodies.csv", BODIES.as_bytes()),
        ("empty.csv", b""),
        ("far.csv", b"mass,x,y,z\n2e30,3e19,0,0\n2e30,3e19,1e15,0\n"),
        ("tracer.csv", b"mass,x,y,z\n0,1e300,0,0\n"),
    ]);
    let report = [
        "neighbors argon.xyz --cutoff 6 --periodic xy --count-only",
        "neighbors argon.xyz --cutoff 0",
        "neighbors empty.csv --cutoff 1",
        "rdf argon.xyz --cutoff 8 --species ar",
        "rdf argon.xyz --cutoff 1 --bins 1",
        "rdf argon.xyz --cutoff 8 --bins 2500",
        "simulate bodies.csv --dt -0.125 --steps 4",
        "simulate empty.csv --dt 1 --steps 0",
        "simulate far.csv --dt 1 --steps 0 --softening 0",
        "simulate tracer.csv --dt 0 --steps 3 --softening 0",
    ];
    insta::assert_snapshot!(report.map(|words| format!("{words}\n{}\n\n", texts(&folder, words).join(" | "))).concat());
}

#[test]
fn a_png_has_its_title_and_its_curve() {
    let folder = Folder::with([("argon.xyz", own_file("../samples/argon.xyz"))]);
    folder.json("rdf argon.xyz --cutoff 8 --device cpu --plot out.PNG");
    let file = std::io::Cursor::new(fs::read(folder.path("out.PNG")).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut bytes).unwrap();
    let (heading, rest) = bytes.as_chunks::<3>().0.split_at(50 * reader.info().width as usize);
    assert!(heading.iter().filter(|pixel| pixel[2] < 100).count() > 500);
    assert!(rest.iter().filter(|pixel| pixel[0] < 100 && pixel[2] > 150).count() > 2000);
}

#[cfg(unix)]
#[test]
fn names_from_files_stay_text() {
    let folder = Folder::with([("<b>&.xyz", XYZ.replace("Ar", "<script>\u{1}"))]);
    let texts = texts(&folder, "rdf <b>&.xyz --cutoff 2 --periodic xyz --species <script>\u{1},Ne");
    assert_eq!(texts[0], "Radial distribution of Ne around &lt;script&gt;\u{fffd} in &lt;b&gt;&amp;.xyz");
}

#[test]
fn a_plot_does_not_change_a_run() {
    let folder = Folder::with([("bodies.csv", BODIES)]);
    let run = "simulate bodies.csv --dt 0.125 --steps 7 --device cpu";
    folder.json(&format!("{run} -o plain.csv"));
    folder.json(&format!("{run} -o drawn.csv --plot out.svg"));
    assert_eq!(folder.text("plain.csv"), folder.text("drawn.csv"));
    folder.json(&format!("{run} --plot out.svg --overwrite"));
}

#[test]
fn a_bad_path_is_refused_before_the_input_is_read() {
    let folder = Folder::with([("old.svg", "old")]);
    for (words, cause) in [
        ("neighbors none.xyz --cutoff 1 --plot a.pdf", "must end in .svg or .png"),
        ("neighbors none.xyz --cutoff 1 --plot nowhere/a.png", "there is no folder nowhere"),
        ("rdf none.xyz --cutoff 1 --plot nowhere/a.png", "there is no folder nowhere"),
        ("neighbors old.svg --columns x --cutoff 1 --plot old.svg", "it is the input"),
        ("simulate none.csv --dt 1 --steps 1 --plot old.svg", "pass --overwrite"),
    ] {
        let transcript = folder.transcript(words);
        assert!(transcript.contains(cause) && !transcript.ends_with("[0]\n\n"), "{transcript}");
    }
    assert_eq!((folder.count_files(), folder.text("old.svg")), (1, "old".into()));
}
