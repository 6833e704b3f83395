//! Finds in the lock file which crates the log listens to. `src/logging.rs` says why it cannot be all.

use std::{env, error::Error, fs, path::Path};

/// A crate is part of the broker if it is built from a folder, or builds on the core. No library does either.
fn own_crate(package: &str) -> Option<String> {
    let value =
        |key| package.lines().find_map(|line| line.strip_prefix(key)).map(|value: &str| value.trim_matches('"'));
    let name = value("name = ")?;
    let names_core = package.contains("\"broker-core\"") || package.contains("\"broker-core ");
    (value("source = ").is_none() || names_core).then(|| name.replace('-', "_"))
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = env::var("CARGO_MANIFEST_DIR")?;
    let mut candidates = Path::new(&folder).ancestors().map(|folder| folder.join("Cargo.lock"));
    let lock_file = candidates.find(|file| file.exists()).ok_or("there is no Cargo.lock")?;
    let crates: Vec<_> = fs::read_to_string(&lock_file)?.split("[[package]]").filter_map(own_crate).collect();
    // Relative, so that checkouts which share a target folder each watch their own.
    let up = Path::new(&folder).ancestors().take_while(|folder| Some(*folder) != lock_file.parent()).count();
    println!("cargo::rerun-if-changed={}Cargo.lock", "../".repeat(up));
    println!("cargo::rustc-env=OWN_CRATES={}", crates.join(","));
    Ok(())
}
