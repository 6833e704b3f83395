//! A local run happens once, ends whole, and harms no other.

use std::{fs, time::SystemTime};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use crate::support::{probe, server::Setup, until, write};

/// The files of the runs that have this name.
fn files_called(setup: &Setup, name: &str) -> Vec<std::path::PathBuf> {
    let all = walkdir::WalkDir::new(setup.path("data/runs")).into_iter().flatten();
    all.filter(|entry| entry.file_name() == name).map(walkdir::DirEntry::into_path).collect()
}

fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

#[tokio::test]
async fn a_run_whose_files_a_power_cut_lost_fails_and_is_not_repeated() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let operation = broker.begin("PUT", "a", probe::held("provision", &setup.path("never"))).await;
    broker.wait_for_progress("a", &operation, "holding").await;

    drop(broker);
    let pid = files_called(&setup, "pid").remove(0);
    let group = Pid::from_raw(fs::read_to_string(&pid).unwrap().trim().parse().unwrap()).unwrap();
    kill_process_group(group, Signal::KILL).unwrap();
    fs::remove_file(pid).unwrap();
    files_called(&setup, "script").into_iter().for_each(|input| write(input, ""));

    setup.start().await.fails("a", &operation, "its machine stopped").await;
    assert_eq!(setup.runs(), ["provision a"]);
}

#[tokio::test]
async fn nothing_of_a_stopped_or_failed_create_is_alive_when_its_delete_runs() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let case = async |id: &str, ending: &str| {
        let pids = setup.path(id);
        let script = format!(
            r#"[ $action = provision ] || exit 0
            for way in 'env -i' setsid; do $way /bin/sh -c 'trap "" TERM; echo $$ >>"$0"; while :; do sleep 1; done' '{0}' & done
            until [ "$(wc -l <'{0}')" = 2 ]; do sleep 0.05; done; {ending}"#,
            pids.display()
        );
        let operation = broker.begin("PUT", id, json!({"script": script})).await;
        match id {
            "failed" => drop(broker.fails(id, &operation, "exit code 1").await),
            _ => broker.wait_for_progress(id, &operation, "holding").await,
        }
        broker.delete(id).await.is(200);
        assert_eq!(fs::read_to_string(pids).unwrap().lines().map(is_alive).collect::<Vec<_>>(), [false, false]);
    };
    tokio::join!(case("stopped", "hold never"), case("failed", "exit 1"));
}

#[tokio::test]
async fn a_service_that_a_run_started_lives_on_and_can_print() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let [go, done] = ["go", "done"].map(|name| setup.path(name).display().to_string());
    let script = format!("(until [ -e '{go}' ]; do sleep 0.05; done; seq 1000000 && touch '{done}') &");
    broker.put("a", json!({"script": script})).await.is(201);
    until("the run's folder to go", || async { files_called(&setup, "lock").is_empty() }).await;
    write(go, "");
    until("the service", || async { setup.path("done").exists() }).await;
}

#[tokio::test]
async fn no_run_sees_what_another_wrote_in_its_working_folder() {
    let broker = Setup::local().start().await;
    let script = r#"set -e; [ -f apb.yml ]; [ ! -e mine ]; touch mine "${0%/*}/mine""#;
    for id in ["a", "b"] {
        broker.put(id, json!({"script": script})).await.is(201);
    }
}

#[tokio::test]
async fn a_broker_sweeps_its_own_orphans_and_no_run_of_another_in_its_folder() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let operation = broker.begin("PUT", "a", probe::held("provision", &setup.path("gate"))).await;
    broker.wait_for_progress("a", &operation, "holding").await;
    drop(broker);
    // With its store away, this is another broker.
    fs::rename(setup.path("data/chandler.redb"), setup.path("first.redb")).unwrap();
    let other = setup.start().await;
    let orphan = other.begin("PUT", "b", probe::held("provision", &setup.path("never"))).await;
    other.wait_for_progress("b", &orphan, "holding").await;
    drop(other);
    let folder = |token: &str| setup.path("data/runs/chandler").join(crate::support::lab::operation_id(token));
    fs::rename(folder(&orphan), folder("provision-0")).unwrap();
    let other = setup.start().await;
    until("the sweep", || async { !folder("provision-0").exists() }).await;
    drop(other);

    fs::rename(setup.path("first.redb"), setup.path("data/chandler.redb")).unwrap();
    write(setup.path("gate"), "");
    setup.start().await.succeeds("a", &operation).await;
}

#[tokio::test]
async fn a_clock_that_jumps_forward_ends_no_run() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let script = format!("hold '{}'; out progress later; sleep 1", setup.path("gate").display());
    let operation = broker.begin("PUT", "a", json!({"script": script})).await;
    broker.wait_for_progress("a", &operation, "holding").await;
    // To the broker, this is the same as its clock passing those years.
    for file in files_called(&setup, "pid") {
        fs::File::open(file).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    drop(broker);
    let broker = setup.start().await;
    write(setup.path("gate"), "");
    broker.succeeds("a", &operation).await;
}

#[tokio::test]
async fn a_long_log_takes_little_room_and_keeps_its_end() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let script = format!("yes noise | head -c 30000000; hold '{}'; echo the end; exit 1", setup.path("gate").display());
    let operation = broker.begin("PUT", "a", json!({"script": script})).await;
    broker.wait_for_progress("a", &operation, "holding").await;
    let logs = ["log", "log.old"].into_iter().flat_map(|name| files_called(&setup, name));
    assert!((1..5 << 20).contains(&logs.filter_map(|log| Some(log.metadata().ok()?.len())).sum::<u64>()));
    write(setup.path("gate"), "");
    assert!(broker.fails("a", &operation, "the end").await["log"].as_str().unwrap().ends_with("noise\nthe end\n"));
}
