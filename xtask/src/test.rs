//! `cargo xtask test`.
//!
//! A test's path says what it needs. In the program's own tests, a first module in [`CLUSTERS`] gets a fresh cluster and
//! `node` needs pods to run. In any crate, `browser` needs Chromium and `corpus` reads `$CHANDLER_CORPUS`.
//! A test target or first module called `etcd` or `postgres` starts that server. A test target called `helm` runs
//! with the lab's tools.

use std::{path::Path, process::Command};

use crate::{
    cargo::{self, Executable},
    lab::{self, Lab},
    shell,
};

const CLUSTERS: [&str; 4] = ["broker", "catalog", "install", "openshift"];
const INTEGRATION_TESTS: &str = "chandler";
/// These tests mostly wait, so more of them run at once than there are cores.
const THREADS: &str = "--test-threads=4";
/// Every crate and feature that builds without `protoc`.
const WITHOUT_PROTOC: [&str; 3] = [
    "--exclude=client-etcd",
    "--exclude=seed",
    "--features=broker-bin/kubernetes,broker-bin/openshift,broker-bin/postgres",
];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Fail if any test has to be left out
    #[arg(long)]
    strict: bool,
    /// Install nothing, and run only what needs no root, cluster or protoc
    #[arg(long, conflicts_with = "strict")]
    quick: bool,
    /// Run only the tests whose names hold this text
    filter: Option<String>,
}

#[derive(Default)]
struct Report {
    found: usize,
    failed: Vec<String>,
    left_out: Vec<String>,
}

impl Report {
    fn run(&mut self, name: &str, command: &mut Command) {
        if let Err(error) = shell::run(command) {
            self.failed.push(format!("{name}: {error:#}"));
        }
    }

    fn run_tests(&mut self, name: &str, mut command: Command, tests: &[&str]) {
        if !tests.is_empty() {
            self.run(name, command.args([THREADS, "--exact"]).args(tests));
        }
    }

    fn leave_out(&mut self, tests: &mut Vec<&str>, module: &str, why: &str) {
        let count = tests.extract_if(.., |test| is_in(test, module)).count();
        if count > 0 {
            self.left_out.push(format!("{count} tests in `{module}`: {why}"));
        }
    }

    fn run_in_cluster(&mut self, program: &Path, name: &str, mut tests: Vec<&str>) -> anyhow::Result<()> {
        let with_node = tests.iter().any(|test| is_in(test, "node")).then(|| Lab::up(true).ok()).flatten();
        if with_node.is_none() {
            self.leave_out(&mut tests, "node", "this machine cannot run a node");
        }
        if !tests.is_empty() {
            let lab = with_node.map_or_else(|| Lab::up(false), Ok)?;
            self.run_tests(name, lab.command(program), &tests);
        }
        Ok(())
    }

    /// Runs each test of one executable that this machine can.
    fn run_executable(
        &mut self,
        built: &Executable,
        filter: Option<&str>,
        lab: Result<(), &str>,
    ) -> anyhow::Result<()> {
        let list = |flags: &[&str]| shell::output(Command::new(&built.path).arg("--list").args(flags).args(filter));
        let (all, ignored) = (list(&[])?, list(&["--ignored"])?);
        let mut tests = names(&all);
        self.found += tests.len();
        self.left_out.extend(names(&ignored).iter().map(|test| format!("{test}: it is ignored")));
        if std::env::var_os("CHANDLER_CORPUS").is_none() {
            self.leave_out(&mut tests, "corpus", "CHANDLER_CORPUS is not set");
        }
        if tests.iter().any(|test| is_in(test, "browser")) && !shell::is_installed("chromedriver") {
            self.leave_out(&mut tests, "browser", "chromedriver is not installed");
        }
        for server in ["etcd", "postgres"] {
            let starts_it = |test: &&str| built.name == server || first_module(test) == server;
            if tests.iter().any(starts_it) && !has_server(server) {
                let count = tests.extract_if(.., |test| starts_it(test)).count();
                self.left_out.push(format!("{count} tests in `{}`: {server} is not installed", built.name));
            }
        }
        for name in CLUSTERS.into_iter().filter(|_| built.name == INTEGRATION_TESTS) {
            let mut own: Vec<_> = tests.extract_if(.., |test| first_module(test) == name).collect();
            if let Err(why) = lab {
                self.leave_out(&mut own, name, why);
            }
            self.run_in_cluster(&built.path, name, own)?;
        }
        let mut command = Command::new(&built.path);
        if built.name == "helm" {
            match lab {
                Ok(()) => command = lab::with_tools(&built.path)?,
                Err(why) => self.left_out.push(format!("{} tests in `helm`: {why}", tests.drain(..).count())),
            }
        }
        command.current_dir(&built.folder);
        self.run_tests(&built.name, command, &tests);
        Ok(())
    }
}

fn names(listing: &str) -> Vec<&str> {
    listing.lines().filter_map(|line| line.strip_suffix(": test")).collect()
}

/// Debian keeps PostgreSQL's programs off the path.
fn has_server(name: &str) -> bool {
    let mut in_debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    shell::is_installed(name) || in_debian.any(|version| version.path().join("bin").join(name).exists())
}

fn first_module(test: &str) -> &str {
    test.split("::").next().unwrap_or(test)
}

fn is_in(test: &str, module: &str) -> bool {
    test.split("::").any(|part| part == module)
}

pub(crate) fn run(Arguments { strict, quick, filter }: &Arguments) -> anyhow::Result<()> {
    let (mut report, mut build) = (Report::default(), vec!["test", "--workspace"]);
    let lab = if *quick {
        build.extend(WITHOUT_PROTOC);
        report.left_out.push("etcd's tests: they need protoc".to_owned());
        Err("they need the lab")
    } else {
        build.push("--all-features");
        let lab = lab::install().map_err(|_| "this machine cannot run the lab");
        anyhow::ensure!(shell::is_installed("protoc"), "the etcd client needs protoc; install it, or use --quick");
        lab
    };
    let mut executables = cargo::executables(&build)?;
    anyhow::ensure!(
        executables.iter().any(|built| built.name == INTEGRATION_TESTS),
        "cargo built no integration tests"
    );
    // The slowest come last.
    executables.sort_by_key(|built| (built.name == INTEGRATION_TESTS, built.path.clone()));

    if filter.is_none() {
        report.run("documentation", cargo::command(&build).args(["--doc", "--no-fail-fast"]));
    }
    for built in &executables {
        report.run_executable(built, filter.as_deref(), lab)?;
    }

    anyhow::ensure!(report.found > 0, "no test has that name");
    report.left_out.iter().for_each(|line| eprintln!("left out {line}"));
    anyhow::ensure!(report.failed.is_empty(), "failed:\n  {}", report.failed.join("\n  "));
    anyhow::ensure!(!strict || report.left_out.is_empty(), "tests were left out");
    Ok(())
}
