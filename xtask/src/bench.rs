//! `cargo xtask bench`, whose parts are the scripts in `xtask/bench`.

use crate::{
    cargo,
    lab::{self, Lab},
    shell,
};

const PARTS: [&str; 8] = ["brokers", "templates", "instances", "bundles", "controller", "catalog", "overload", "soak"];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The command of another broker to measure in the same run. It is given `-c CONFIG`
    #[arg(long, value_name = "COMMAND")]
    peer: Option<String>,
    /// What to measure [default: all]
    #[arg(value_parser = PARTS)]
    parts: Vec<String>,
}

pub(crate) fn run(Arguments { peer, parts }: &Arguments) -> anyhow::Result<()> {
    let programs = build()?;
    let mut wanted = PARTS.into_iter().filter(|part| parts.is_empty() || parts.iter().any(|wanted| wanted == part));
    wanted.try_for_each(|part| in_fresh_lab(&programs, part, peer.as_deref()))
}

/// Returns the folder of the programs.
fn build() -> anyhow::Result<String> {
    lab::install()?;
    shell::run(&mut cargo::command(&["build", "--release", "--all-features", "-p", "broker-bin", "-p", "seed"]))?;
    let metadata = cargo::metadata()?;
    Ok(format!("{}/release", metadata["target_directory"].as_str().unwrap_or("target")))
}

fn in_fresh_lab(programs: &str, part: &str, peer: Option<&str>) -> anyhow::Result<()> {
    let lab = Lab::up(["brokers", "bundles"].contains(&part))?;
    shell::run(lab.command("python3").args(["-B", "xtask/bench/measure.py", programs, part]).args(peer))
}
