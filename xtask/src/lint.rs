//! `cargo xtask lint`.

use std::process::Command;

use crate::{cargo, circles, lab, shell};

/// A package, cargo's further arguments for a build of it, and the crates that must not be in that.
const BUILDS: &[(&str, &str, &[&str])] = &[
    ("broker-bin", "--no-default-features", &["kube", "redb", "etcd-client", "tokio-postgres"]),
    ("broker-bin", "", &["kube", "etcd-client", "tokio-postgres"]),
    ("broker-bin", "--no-default-features --features=local", &["client-registry"]),
    ("broker-bin", "--no-default-features --features=etcd", &["kube", "redb"]),
    ("broker-bin", "--no-default-features --features=postgres", &["kube", "redb", "etcd-client"]),
    ("broker-bin", "--features=kubernetes", &["etcd-client", "openshift-openapi"]),
    ("broker-bin", "--features=openshift", &["etcd-client", "cluster-k8s-hack"]),
    ("broker-bin", "--no-default-features --features=kubernetes,openshift", &["redb"]),
    ("broker-core", "", &["granit-parser", "tar", "flate2"]),
    ("broker-http", "", &["askama", "jsonwebtoken", "prometheus-client", "rustls"]),
    ("broker-http", "--features=jwt", &["prometheus-client", "rcgen"]),
    ("broker-http", "--features=metrics", &["jsonwebtoken", "rustls"]),
    ("broker-http", "--features=server", &["jsonwebtoken", "prometheus-client"]),
    ("client-osb", "", &["broker-core"]),
    ("ordering", "--no-default-features", &["clap", "dialoguer"]),
    ("embedded-broker", "", &["kube", "broker-console", "askama", "jsonwebtoken", "reqwest"]),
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
    for (package, flags, absent) in BUILDS {
        let build: Vec<_> = ["--package", package].into_iter().chain(flags.split_whitespace()).collect();
        eprintln!("checking {package} {flags}");
        shell::run(cargo::command(&["clippy"]).args(&build).args(["--", "-D", "warnings"]))?;
        let tree = shell::output(cargo::command(&["tree", "--edges=normal", "--prefix=none"]).args(&build))?;
        if let Some(found) = tree.lines().filter_map(|line| line.split(' ').next()).find(|name| absent.contains(name)) {
            anyhow::bail!("`{}` must not hold {found}", build.join(" "));
        }
    }
    // In a build of the workspace, one crate's features hide what another forgot to ask for.
    for package in cargo::packages()? {
        eprintln!("checking {package} alone");
        shell::run(&mut cargo::command(&["check", "--tests", "--package", &package]))?;
    }
    shell::run(&mut Command::new("xtask/lab/lint"))
}
