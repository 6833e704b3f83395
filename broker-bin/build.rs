//! Has the linker put the functions of `link-order.txt` side by side in a release.
//!
//! The kernel maps 64 KiB around each instruction that is run, so scattered functions would bring in most of the program.

use std::{env, error::Error, fs, path::Path};

const ORDER: &str = "link-order.txt";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={ORDER}");
    let variable = |name| env::var(name).unwrap_or_default();
    // The default linkers take such a script. Gold and mold do not.
    let has_own_linker = !variable("RUSTC_LINKER").is_empty() || variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" || has_own_linker {
        return Ok(());
    }
    let names = fs::read_to_string(ORDER)?;
    let starts = names.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rules: String = starts.map(|start| format!("*(.text.{start}* .text.unlikely.{start}*)\n")).collect();
    let script = Path::new(&variable("OUT_DIR")).join("order.ld");
    // Plain `.text` is TLS's assembly, of which each kind of processor runs another part.
    fs::write(&script, format!("SECTIONS {{ .text.used : {{ *(.text)\n{rules}}} }} INSERT BEFORE .text;\n"))?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    Ok(())
}
