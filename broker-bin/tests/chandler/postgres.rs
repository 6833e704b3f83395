//! The program on a real PostgreSQL.

use serde_json::json;

use crate::{
    broker::{replicas, stores},
    support::{Authority, Postgres, server::Setup, state, until, write},
};

fn on(postgres: &Postgres, setup: Setup) -> Setup {
    let keys = json!({"dao": {"key_directory": setup.path("shared-keys")}});
    setup.with(postgres.dao()).with(keys)
}

#[tokio::test]
async fn a_killed_paused_or_stopped_replica_loses_nothing() {
    let postgres = Postgres::start().await;
    replicas::work_moves_between_replicas(on(&postgres, Setup::local())).await;
}

#[tokio::test]
async fn replicas_serve_one_catalog_and_answer_polls_alike() {
    let postgres = Postgres::start().await;
    replicas::all_give_one_answer(on(&postgres, Setup::local())).await;
}

#[test]
fn the_configuration_must_say_where_the_database_and_the_keys_are() {
    let setup = Setup::local().with(json!({"dao": {"type": "postgres"}}));
    setup.run(&["serve"]).fails_with("PostgreSQL needs a URL");
    let setup = setup.with(json!({"dao": {"postgres_url": "postgres://127.0.0.1:1/chandler"}}));
    setup.run(&["serve"]).fails_with("all replicas must find the same keys");
}

#[tokio::test]
async fn a_broker_checks_the_certificate_and_outlives_a_crash_of_the_server() {
    let (setup, authority) = (Setup::local(), Authority::new());
    let (mut postgres, file) = (Postgres::start_with_tls(&authority).await, setup.path("ca.pem"));
    let setup = on(&postgres, setup).with(json!({"dao": {"postgres_ca_file": file}}));
    write(&file, Authority::new().pem);
    setup.run(&["serve"]).fails_with("invalid peer certificate");
    write(&file, &authority.pem);
    let broker = setup.start().await;
    broker.put("a", json!({})).await.is(201);

    postgres.kill();
    broker.fetch("a").await.is(503);
    until("readiness to fail", || async { broker.get("/readyz").await.status == 503 }).await;
    postgres.revive().await;
    until("readiness", || async { broker.get("/readyz").await.status == 200 }).await;
    broker.put("a/b", json!({})).await.is(201);
    let password = std::fs::read_to_string(postgres.password_file()).unwrap();
    assert!(!broker.process.log().contains(password.trim()));
}

#[tokio::test]
async fn a_full_state_goes_through_it_and_leaves_no_chunk() {
    let postgres = Postgres::start().await;
    let broker = on(&postgres, Setup::local()).start().await;
    state::lifecycle(&broker).await;
    let chunks = "SELECT count(*) FROM chandler_records WHERE key LIKE 'state/%' OR key LIKE 'swaps/%'";
    until("the chunks to go", || async { postgres.query(chunks) == "0" }).await;
}

#[tokio::test]
async fn a_backup_moves_into_it_and_out_again() {
    let (postgres, first) = (Postgres::start().await, Setup::local());
    let last = first.clone().with(json!({"dao": {"name": "last"}}));
    stores::a_backup_moves_through(&[first.clone(), on(&postgres, first), last]).await;
}
