//! Prints a crate's public names, one a line, from the JSON that rustdoc gives.

/// Automatic traits that no program of a user's depends on. `Send`, `Sync` and `Unpin` stay in the list.
const IGNORED: [&str; 3] = ["UnwindSafe for", "Freeze for", "UnsafeUnpin for"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args().nth(1).ok_or("give the path of a crate's JSON")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let lines = api.items().map(ToString::to_string);
    lines.filter(|line| !IGNORED.iter().any(|name| line.contains(name))).for_each(|line| println!("{line}"));
    Ok(())
}
