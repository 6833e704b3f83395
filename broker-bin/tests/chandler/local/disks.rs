//! A full disk, a read-only one and a damaged store file.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use serde_json::json;

use crate::support::{eventually, server::Setup, write};

/// A small tmpfs, mounted by a shell in namespaces of its own. It ends with this process.
struct Disk {
    shell: Child,
    /// Where other processes reach it.
    path: PathBuf,
}

impl Disk {
    fn under(setup: Setup) -> (Self, Setup) {
        fs::create_dir(setup.path("disk")).unwrap();
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-e"]).current_dir(setup.path(""));
        let shell = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut disk = Self { path: format!("/proc/{}/cwd/disk", shell.id()).into(), shell };
        disk.mount("-t tmpfs -o size=8m tmpfs");
        let setup = setup.with(json!({"dao": {"directory": disk.path}}));
        (disk, setup)
    }

    fn mount(&mut self, arguments: &str) {
        writeln!(self.shell.stdin.as_mut().unwrap(), "mount {arguments} disk; echo").unwrap();
        let answer = BufReader::new(self.shell.stdout.as_mut().unwrap()).lines().next();
        assert!(answer.is_some(), "this test needs the right to make a user namespace");
    }

    fn fill(&self) {
        fs::write(self.path.join("filler"), vec![1; 9 << 20]).unwrap_err();
    }

    fn empty(&self) {
        fs::remove_file(self.path.join("filler")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.shell.wait().ok();
    }
}

#[tokio::test]
async fn a_full_disk_refuses_changes_until_there_is_room() {
    let (disk, setup) = Disk::under(Setup::local());
    disk.fill();
    setup.run(&["serve"]).fails_with("No space left on device");
    disk.empty();
    let broker = setup.start().await;
    broker.put("first", json!({})).await.is(201);

    disk.fill();
    // The store's file has room for a few more.
    let (large, mut accepted) = (json!({"note": "x".repeat(60_000)}), Vec::new());
    for id in (0..100).map(|n| n.to_string()) {
        let reply = broker.change("PUT", &id, json!({"parameters": large}), true).await;
        if reply.status == 503 {
            break;
        }
        accepted.push((id, reply.is(202)["operation"].as_str().unwrap().to_owned()));
    }
    broker.process.wait_for_log("chandler.redb: I/O error: No space left on device").await;
    eventually("a read", || async { (broker.fetch("first").await.status == 200).then_some(()) }).await;

    disk.empty();
    eventually("a write", || async { (broker.put("last", json!({})).await.status < 300).then_some(()) }).await;
    for (id, operation) in &accepted {
        broker.succeeds(id, operation).await;
    }
    drop(broker);
    let broker = setup.start().await;
    for id in accepted.iter().map(|(id, _)| id.as_str()).chain(["first", "last"]) {
        broker.fetch(id).await.is(200);
        assert_eq!(setup.runs().iter().filter(|run| **run == format!("provision {id}")).count(), 1);
    }
}

#[tokio::test]
async fn a_run_that_fills_the_disk_fails_alone_and_keeps_its_small_state() {
    let (_disk, setup) = Disk::under(Setup::local());
    let broker = setup.start().await;
    broker.put("noisy", json!({"script": "yes | head -c 100000000"})).await.is(201);
    for (id, file) in [("results", "$BUNDLE_OUTPUT/state/dump"), ("scratch", "$HOME/dump"), ("folder", "dump")] {
        let script = format!(
            r#"[ $action = provision ] || exec test -s "$BUNDLE_INPUT/state/handle"
            out state/handle h-1; head -c 100000000 /dev/zero >"{file}"; true"#
        );
        broker.put(id, json!({"script": script})).await.refuses(500, "filled the broker's disk");
        broker.delete(id).await.is(200);
    }
}

#[tokio::test]
async fn a_read_only_folder_stops_the_start() {
    let (mut disk, setup) = Disk::under(Setup::local());
    let broker = setup.start().await;
    broker.put("a", json!({})).await.is(201);
    broker.process.terminate().await;

    disk.mount("-o remount,ro,bind");
    setup.run(&["serve"]).fails_with("chandler.redb").fails_with("Read-only file system");
    disk.mount("-o remount,rw,bind");
    setup.start().await.fetch("a").await.is(200);
}

#[tokio::test]
async fn a_damaged_store_is_refused_and_its_records_are_left_alone() {
    let setup = Setup::local();
    let broker = setup.start().await;
    broker.put("precious", json!({})).await.is(201);
    drop(broker);
    let file = setup.path("data/chandler.redb");
    let whole = fs::read(&file).unwrap();
    let mut renamed = whole.clone();
    let places = whole.windows(8).enumerate().filter(|(_, bytes)| bytes == b"precious");
    places.for_each(|(place, _)| renamed[place] = b'x');
    let (head, rest) = whole.split_at(4096);

    for damaged in
        [renamed, Vec::new(), head.to_vec(), [&[7; 4096], rest].concat(), [head, &vec![0; rest.len()]].concat()]
    {
        write(&file, &damaged);
        setup.run(&["backup", "out"]).fails_with("chandler.redb: the file is damaged");
        assert!(fs::read(&file).unwrap().get(4096..) == damaged.get(4096..));
    }
    write(&file, [&[7; 4096], rest].concat());
    setup.run(&["repair-store"]).fails_with("move it away and restore a backup");
    write(&file, whole);
    setup.start().await.fetch("precious").await.is(200);
}
