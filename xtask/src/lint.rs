//! `cargo xtask lint`.

use std::process::Command;

use crate::{cargo, circles, lab, shell};

/// Cargo's arguments for a build, and the crates that must not be in it.
const BUILDS: &[(&str, &[&str])] = &[
    ("--no-default-features", &["kube", "redb", "etcd-client"]),
    ("--features=local,registry", &["kube", "etcd-client"]),
    ("--no-default-features --features=local", &["client-registry"]),
    ("--no-default-features --features=etcd", &["kube", "redb"]),
    ("--features=kubernetes", &["etcd-client", "openshift-openapi"]),
    ("--features=openshift", &["etcd-client", "cluster-k8s-hack"]),
    ("--no-default-features --features=kubernetes,openshift", &["redb"]),
    ("--package=client-osb", &["broker-core"]),
    ("--package=ordering --no-default-features", &["clap", "dialoguer"]),
    ("--package=embedded-broker", &["kube"]),
];

pub(crate) fn run() -> anyhow::Result<()> {
    // It brings protoc. Where it cannot be installed, the system's own may do.
    lab::install().ok();
    shell::run(&mut cargo::command(&["fmt", "--all", "--check"]))?;
    circles::check()?;
    let clippy = ["clippy", "--locked", "--workspace", "--all-features", "--all-targets", "--", "-D", "warnings"];
    shell::run(&mut cargo::command(&clippy))?;
    let documentation = ["doc", "--workspace", "--all-features", "--no-deps"];
    shell::run(cargo::command(&documentation).env("RUSTDOCFLAGS", "-D warnings"))?;
    for (build, absent) in BUILDS {
        eprintln!("checking {build}");
        shell::run(cargo::command(&["clippy"]).args(build.split(' ')).args(["--", "-D", "warnings"]))?;
        let tree = shell::output(cargo::command(&["tree", "--edges=normal", "--prefix=none"]).args(build.split(' ')))?;
        if let Some(found) = tree.lines().filter_map(|line| line.split(' ').next()).find(|name| absent.contains(name)) {
            anyhow::bail!("the build with {build} must not hold {found}");
        }
    }
    shell::run(&mut Command::new("xtask/lab/lint"))
}
