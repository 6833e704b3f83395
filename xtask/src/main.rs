//! The project's own commands: `cargo xtask COMMAND`.

mod bench;
mod cargo;
mod circles;
mod imports;
mod lab;
mod lint;
mod package;
mod shell;
mod test;

use anyhow::Context;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Chandler's development commands")]
enum Command {
    /// Install what is missing, and run every test that this machine can
    Test(test::Arguments),
    /// Check formatting, clippy, each feature set and the scripts
    Lint,
    /// Check that no top-level modules of a crate import each other in a circle; `lint` does this too
    Circles,
    /// Measure a release build, beside a peer if one is given
    Bench(bench::Arguments),
    /// Install from the packaged crates and from git, and try both programs
    Package(package::Arguments),
    /// Run lifecycles while replicas, their store and the API server are killed
    Chaos {
        /// How many instances to take from provision to deprovision
        #[arg(default_value = "300")]
        lifecycles: u32,
        /// Where the replicas keep their records
        #[arg(long, default_value = "etcd", value_parser = ["etcd", "postgres"])]
        store: String,
    },
}

fn main() -> anyhow::Result<()> {
    // Read now and not when compiling, since checkouts that share a target folder share this program.
    let own_folder = std::env::var("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
    std::env::set_current_dir(format!("{own_folder}/.."))?;
    match Command::parse() {
        Command::Test(arguments) => test::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Circles => circles::check(),
        Command::Lint => lint::run(),
        Command::Package(arguments) => package::run(&arguments),
        Command::Chaos { lifecycles, store } => in_lab("chaos", &[lifecycles.to_string(), store]),
    }
}

/// Runs one of `broker-bin`'s bench targets against a release build, in a fresh lab.
fn in_lab(target: &str, arguments: &[String]) -> anyhow::Result<()> {
    lab::install()?;
    let built = cargo::executables(&["bench", "--package=broker-bin", "--all-features", "--bench", target])?;
    let program = built.first().ok_or_else(|| anyhow::anyhow!("cargo built no {target}"))?;
    shell::run(lab::Lab::up(true)?.command(&program.path).args(arguments))
}
