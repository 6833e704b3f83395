//! The README's commands, and those that the broker prints.

use std::process::Command;

use crate::support::{Process, assert_holds, customer::Customer, free_port, repository, run, write};

#[tokio::test]
async fn the_quick_start_gives_a_client_certificate_that_its_authority_accepts() {
    let (user, readme) = (Customer::new(), std::fs::read_to_string(repository("README.md")).unwrap());
    let blocks: Vec<_> = readme.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    std::os::unix::fs::symlink(repository("examples"), user.path("examples")).unwrap();
    let serve = blocks[0].lines().find(|line| line.starts_with("chandler serve")).unwrap();
    let broker =
        Process::spawn(user.shell(&format!("exec {serve} --listen 127.0.0.1:{}", free_port())), user.path("log"));
    broker.wait_for_log("--unbind").await;
    let printed: String =
        broker.log().lines().filter_map(|line| Some(line.strip_prefix("  ")?.to_owned() + "\n")).collect();
    assert_holds(run(&mut user.shell(&printed)).ok(), "instance demo deleted");

    let shown = run(&mut user.shell(blocks[1])).ok();

    assert_holds(&shown, "instance demo deleted");
    for name in ["certificate", "ca_certificate"] {
        let (_, rest) = shown.split_once(&format!("\n{name}='")).unwrap();
        write(user.path(name), rest.split('\'').next().unwrap());
    }
    let verify = ["verify", "-purpose", "sslclient", "-CAfile", "ca_certificate", "certificate"];
    assert_holds(run(Command::new("openssl").args(verify).current_dir(user.path(""))).ok(), "OK");
    let password = std::fs::read_to_string(user.path(".local/share/chandler/access/password")).unwrap();
    assert!(!broker.log().contains(&password));
    assert!(broker.terminate().await.success());
}
