//! `cargo xtask chaos`: lifecycles over three replicas while they, their store and the API server fail.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "this is a test")]

#[path = "../tests/chandler/support/mod.rs"]
mod support;

use std::{
    collections::BTreeMap,
    process::{Command, ExitCode},
    sync::Mutex,
    time::{Duration, Instant},
};

use broker_core::lock;
use futures::StreamExt;
use rustix::process::Signal;
use serde_json::json;
use support::{
    Postgres,
    driver::{ACTIONS, Driver, Trouble},
    lab::{self, Lab},
    osb::insecure_client,
    server::{Server, Setup},
};
use tokio::time::sleep;

const REPLICAS: usize = 3;
const CONCURRENT_LIFECYCLES: usize = 20;
/// Time for namespaces to terminate, and for two sweeps.
const SETTLING: Duration = Duration::from_secs(180);

fn seconds(range: std::ops::Range<u64>) -> Duration {
    Duration::from_secs(rand::random_range(range))
}

async fn disturb(setups: &[Setup], servers: &mut [Option<Server>], postgres: Option<&mut Postgres>) -> &'static str {
    let victim = rand::random_range(0..REPLICAS);
    match (rand::random_range(0..10), postgres) {
        (0..4, _) => {
            servers[victim] = None;
            sleep(seconds(0..15)).await;
            servers[victim] = Some(setups[victim].start().await);
            "replicas killed"
        }
        (4..8, _) => {
            servers[victim].iter().for_each(|server| server.process.signal(Signal::STOP));
            sleep(seconds(3..25)).await;
            servers[victim].iter().for_each(|server| server.process.signal(Signal::CONT));
            "replicas paused"
        }
        (8, Some(postgres)) => {
            postgres.kill();
            sleep(seconds(0..5)).await;
            postgres.revive().await;
            "PostgreSQL restarts"
        }
        (choice, _) => {
            let (server, what) =
                if choice == 8 { ("etcd", "etcd restarts") } else { ("apiserver", "API server restarts") };
            let mut restart = Command::new(support::repository("xtask/lab/cluster"));
            tokio::task::spawn_blocking(move || support::run(restart.args(["restart", server])).ok()).await.unwrap();
            // A restarted server needs a moment before a replica can start against it.
            sleep(seconds(5..10)).await;
            what
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let lifecycles: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let (lab, started) = (Lab::new(), Instant::now());
    let team = lab.namespace("team").await;
    let mut postgres = match std::env::args().nth(2).as_deref() {
        Some("postgres") => Some(Postgres::start().await),
        _ => None,
    };
    let store =
        postgres.as_ref().map_or(json!({"dao": {"type": "etcd", "etcd_endpoints": [lab::ETCD]}}), Postgres::dao);
    let setup = lab.probe_broker().await.with(store).with(json!({"log": {"level": "info"}}));
    let setups = [(); REPLICAS].map(|()| setup.replica());
    let mut servers = futures::future::join_all(setups.iter().map(async |setup| Some(setup.start().await))).await;
    let mut clients: Vec<_> = servers.iter().flatten().map(|server| server.within(&team)).collect();
    clients
        .iter_mut()
        .for_each(|client| client.http = insecure_client().timeout(Duration::from_secs(5)).build().unwrap());

    let (troubles, is_done) = (Mutex::new(Vec::new()), Mutex::new(false));
    let lifecycle = async |number| {
        let driver =
            Driver { replica: || clients[rand::random_range(0..REPLICAS)].clone(), instance: format!("i{number}") };
        for action in ACTIONS {
            if let Err(trouble) = driver.act(action).await {
                eprintln!("{trouble:?}");
                return lock(&troubles).push(trouble);
            }
        }
    };
    let work = async {
        futures::stream::iter(0..lifecycles).for_each_concurrent(CONCURRENT_LIFECYCLES, &lifecycle).await;
        *lock(&is_done) = true;
    };
    let mut disturbances = BTreeMap::<_, usize>::new();
    let havoc = async {
        while !*lock(&is_done) {
            sleep(seconds(2..10)).await;
            *disturbances.entry(disturb(&setups, &mut servers, postgres.as_mut()).await).or_default() += 1;
        }
    };
    tokio::join!(work, havoc);

    let (settling, mut leaked) = (Instant::now(), lab.leftovers("chandler.io/broker").await);
    while !leaked.is_empty() && settling.elapsed() < SETTLING {
        sleep(Duration::from_secs(2)).await;
        leaked = lab.leftovers("chandler.io/broker").await;
    }
    let runs = lab.runs(&team).await;
    let twice: Vec<_> = runs.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| &pair[0]).collect();
    let troubles = troubles.into_inner().unwrap();
    let stuck = troubles.iter().filter(|trouble| matches!(trouble, Trouble::Stuck(_))).count();
    println!("{lifecycles} lifecycles, {} runs, {} s, {disturbances:?}", runs.len(), started.elapsed().as_secs());
    println!(
        "lost: {}\nstuck: {stuck}\nrun twice: {} {twice:?}\nleaked: {} {leaked:?}",
        troubles.len() - stuck,
        twice.len(),
        leaked.len()
    );
    let is_clean =
        troubles.is_empty() && twice.is_empty() && leaked.is_empty() && runs.len() == lifecycles * ACTIONS.len();
    if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
