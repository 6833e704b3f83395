//! The `chandler` command: configuration, commands and wiring.

#![cfg_attr(
    not(all(
        feature = "local",
        feature = "registry",
        feature = "etcd",
        feature = "postgres",
        feature = "kubernetes",
        feature = "openshift"
    )),
    allow(unused, reason = "a smaller build still reads the settings and flags of what it lacks")
)]

mod accounts;
mod backends;
mod commands;
mod config;
mod features;
mod kinds;
mod logging;
mod runtime;
mod trial;

use std::{ffi::OsString, io::Write, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use runtime::block_on;

/// Turns containers, Ansible bundles, Templates and Helm charts into services that teams order for themselves.
#[derive(Parser)]
#[command(name = "chandler", version, disable_version_flag = true)]
struct Arguments {
    /// Print the version
    #[arg(short = 'v', long, short_alias = 'V', action = clap::ArgAction::Version)]
    version: (),
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Order(Box<ordering::Command>),
    /// Run the broker
    Serve(commands::serve::Arguments),
    /// Run the service catalog: brokers, classes, plans, instances and bindings in a cluster
    Controller(commands::controller::Arguments),
    /// Check a broker's configuration, rights, store and sources
    Doctor(config::ConfigArgument),
    /// Write, check, test and publish a service
    #[command(subcommand)]
    Bundle(commands::bundle::Command),
    /// Process, apply and delete OpenShift Templates, on either kind of cluster
    #[command(subcommand)]
    Template(commands::template::Command),
    /// Take over the instances and bindings of a stopped Automation Broker
    Import(commands::import::Arguments),
    /// Write every record of a store to an encrypted file
    Backup(commands::backup::Backup),
    /// Copy a backup into a store of any type
    Restore(commands::backup::Restore),
    /// Find the damaged records of a store, and mend or remove them
    RepairStore(commands::repair::Arguments),
    /// Manage the keys that encrypt the store
    #[command(subcommand)]
    Keys(commands::keys::Command),
    /// Print the script that completes commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let mut words: Vec<_> = std::env::args_os().collect();
    // `.cargo/config.toml` sets this, so that a plain `cargo run` starts the example.
    if let Some(folder) = std::env::var_os("CHANDLER_EXAMPLE").filter(|_| words.len() == 1) {
        words.extend(["serve".into(), "--bundles".into(), folder]);
    }
    // The Automation Broker is started with flags alone.
    if words
        .get(1)
        .and_then(|word| word.to_str())
        .is_some_and(|word| word.starts_with("-c") || word.starts_with("--config"))
    {
        words.insert(1, "serve".into());
    }
    put_command_first(&mut words);
    match run(Arguments::parse_from(words).command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let (code, message) = error.downcast_ref().map_or_else(|| (1, format!("{error:#}")), ordering::explain);
            eprintln!("error: {message}");
            code.into()
        }
    }
}

/// As with kubectl, the place may come before the command.
fn put_command_first(words: &mut [OsString]) {
    const PLACE: [&str; 4] = ["-n", "--namespace", "--context", "--broker"];
    let mut command = 1;
    while let Some(word) =
        words.get(command).and_then(|word| word.to_str()).filter(|word| PLACE.iter().any(|flag| word.starts_with(flag)))
    {
        command += if PLACE.contains(&word) { 2 } else { 1 };
    }
    words.get_mut(1..=command).into_iter().for_each(|moved| moved.rotate_right(1));
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Order(command) => block_on(commands::order::run(*command)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "chandler", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
        Command::Serve(arguments) => arguments.threads.serve(commands::serve::run(arguments)),
        Command::Controller(arguments) => arguments.threads.serve(commands::controller::run(arguments)),
        Command::Doctor(config) => block_on(commands::doctor::run(config)),
        Command::Bundle(command) => commands::bundle::run(command),
        Command::Template(command) => commands::template::run(command),
        Command::Import(arguments) => block_on(commands::import::run(arguments)),
        Command::Backup(arguments) => block_on(commands::backup::backup(arguments)),
        Command::Restore(arguments) => block_on(commands::backup::restore(arguments)),
        Command::RepairStore(arguments) => block_on(commands::repair::run(arguments)),
        Command::Keys(command) => block_on(commands::keys::run(command)),
    }
}
