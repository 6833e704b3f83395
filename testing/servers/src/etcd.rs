//! Real etcd servers of a test's own.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    names::{free_port, unique},
    process::Process,
    ran::{Ran, run},
};

/// An etcd cluster.
pub struct Etcd {
    members: Vec<Option<Process>>,
    arguments: Vec<Vec<String>>,
    /// Each member's address for clients.
    pub urls: Vec<String>,
    folder: TempDir,
}

impl Etcd {
    /// One member, over plain HTTP.
    pub async fn start() -> Self {
        Self::start_with(1, "http", &[]).await
    }

    /// Several members, each with these further flags.
    pub async fn start_with(members: usize, scheme: &str, flags: &[String]) -> Self {
        let addresses =
            |scheme| (0..members).map(|_| format!("{scheme}://127.0.0.1:{}", free_port())).collect::<Vec<_>>();
        let (urls, peers) = (addresses(scheme), addresses("http"));
        let all: Vec<_> = peers.iter().enumerate().map(|(index, peer)| format!("m{index}={peer}")).collect();
        let arguments = (0..members).map(|index| {
            let own = format!(
                "--name=m{index} --listen-client-urls={0} --advertise-client-urls={0} --listen-peer-urls={1} \
                 --initial-advertise-peer-urls={1} --initial-cluster={2}",
                urls[index],
                peers[index],
                all.join(","),
            );
            own.split(' ').map(str::to_owned).chain(flags.to_vec()).collect()
        });
        let (arguments, folder) = (arguments.collect(), tempfile::tempdir().unwrap());
        let mut etcd = Self { members: (0..members).map(|_| None).collect(), arguments, urls, folder };
        etcd.revive().await;
        etcd
    }

    /// Kills one member, which keeps its data.
    pub fn kill(&mut self, member: usize) {
        self.members[member] = None;
    }

    /// Starts each member that is not running.
    pub async fn revive(&mut self) {
        for (member, arguments) in self.members.iter_mut().zip(&self.arguments) {
            let mut command = Command::new("etcd");
            command.args(arguments).current_dir(self.folder.path());
            member.get_or_insert_with(|| Process::spawn(command, self.folder.path().join(unique("log"))));
        }
        for member in self.members.iter().flatten() {
            member.wait_for_log("ready to serve client requests").await;
        }
    }

    /// Stops a lone member, and starts it again from a file of `etcdctl snapshot save`.
    pub async fn restore(&mut self, snapshot: &str) {
        self.kill(0);
        std::fs::remove_dir_all(self.folder.path().join("m0.etcd")).unwrap();
        let own = self.arguments[0].iter().filter(|flag| flag.starts_with("--name") || flag.starts_with("--initial"));
        run(Command::new("etcdctl").args(["snapshot", "restore", snapshot]).args(own).current_dir(self.folder.path()))
            .ok();
        self.revive().await;
    }

    /// Runs `etcdctl` against the first member.
    pub fn control(&self, arguments: &[&str]) -> Ran {
        run(Command::new("etcdctl").args(["--endpoints", &self.urls[0]]).args(arguments))
    }

    /// The part of a broker's configuration that names it.
    pub fn dao(&self) -> Value {
        json!({"dao": {"type": "etcd", "etcd_endpoints": self.urls}})
    }
}

/// Drops all the history of the etcd at `url`.
pub fn compact_etcd(url: &str) {
    let control = |arguments: &[&str]| run(Command::new("etcdctl").args(["--endpoints", url]).args(arguments)).ok();
    let written: Value = serde_json::from_str(&control(&["put", "/test", "x", "-w", "json"])).unwrap();
    control(&["compact", "--physical", &written["header"]["revision"].to_string()]);
}
