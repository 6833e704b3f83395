//! Saved state: whatever a run made can be removed again.

use serde_json::json;

use crate::support::{server::Setup, state, write};

#[tokio::test]
async fn state_is_bytes_in_folders_that_runs_change_and_remove() {
    let setup = Setup::local();
    state::lifecycle(&*setup.start().await).await;
}

#[tokio::test]
async fn a_result_that_cannot_be_kept_fails_by_name_and_the_delete_gets_the_rest() {
    state::mishaps(&*Setup::local().start().await).await;
}

#[tokio::test]
async fn binds_that_overflow_the_state_together_all_end_and_can_be_unbound() {
    let broker = Setup::local().start().await;
    broker.put("a", json!({})).await.is(201);
    let script = r#"head -c 1000000 /dev/zero >"$BUNDLE_OUTPUT/state/$(var _apb_service_binding_id)""#;
    let subjects: Vec<_> = (0..20).map(|number| format!("a/{number}")).collect();
    let replies = futures::future::join_all(subjects.iter().map(|it| broker.put(it, json!({"script": script})))).await;
    let (made, failed): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 201);
    assert_eq!(made.len(), 16);
    failed.into_iter().for_each(|reply| reply.refuses(500, "cannot be kept: the state would pass 16 MiB"));
    for reply in futures::future::join_all(subjects.iter().map(|subject| broker.delete(subject))).await {
        reply.is(200);
    }
    broker.delete("a").await.is(200);
}

#[tokio::test]
async fn a_create_that_the_broker_fails_leaves_no_process() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let script = r#"[ $action = provision ] || exit 0
        sleep 600 >/dev/null 2>&1 &
        head -c 100000 /dev/zero | tr '\0' k >"$BUNDLE_OUTPUT/credentials/key""#;
    broker.put("a", json!({"script": script})).await.refuses(500, "larger than 96 KiB");
    crate::support::until("its end", || async { kind_bundle::processes_below(&setup.path("")).is_empty() }).await;
}

#[tokio::test]
async fn an_unbind_that_adds_more_than_fits_succeeds_and_says_so() {
    let setup = Setup::local();
    let run = std::fs::read_to_string(setup.path("bundles/probe/run")).unwrap();
    let grow =
        r#"case $action in provision | unbind) head -c 12000000 /dev/zero >"$BUNDLE_OUTPUT/state/$action" ;; esac"#;
    write(setup.path("bundles/probe/run"), format!("{run}{grow}\n"));
    let broker = setup.start().await;
    broker.put("a", json!({})).await.is(201);
    broker.put("a/b", json!({})).await.is(201);
    broker.delete("a/b").await.is(200);
    broker.process.wait_for_log(r#"unbind job completed, but \"unbind\" cannot be kept"#).await;
}

#[tokio::test]
async fn the_example_authority_revokes_what_is_unbound() {
    let source = json!({"type": "folder", "name": "local", "path": crate::support::repository("examples/bundles")});
    let setup = Setup::new().with(json!({"registry": [source]}));
    let broker = setup.start().await;
    broker.put("ca", json!({})).await.is(201);
    let first = broker.put("ca/first", json!({})).await.is(201)["credentials"].take();
    broker.delete("ca/first").await.is(200);
    let second = broker.put("ca/second", json!({})).await.is(201)["credentials"].take();

    for (name, credentials, field) in [
        ("ca", &second, "ca_certificate"),
        ("crl", &second, "crl"),
        ("first", &first, "certificate"),
        ("second", &second, "certificate"),
    ] {
        write(setup.path(name), credentials[field].as_str().unwrap());
    }
    let verify = |name: &str| {
        let arguments = ["verify", "-crl_check", "-CAfile", "ca", "-CRLfile", "crl", name];
        crate::support::run(std::process::Command::new("openssl").args(arguments).current_dir(setup.path("")))
    };
    verify("first").fails_with("revoked");
    verify("second").ok();
}

#[tokio::test]
async fn a_printed_error_becomes_the_description() {
    let broker = Setup::local().start().await;
    let script = "set -x; echo 'No capacity in region north' >&2; exit 3";
    broker.put("a", json!({"script": script})).await.refuses(500, "exit code 3: No capacity in region north");
}

#[tokio::test]
async fn values_that_a_run_returned_stay_out_of_its_log_beside_a_binary_file() {
    let broker = Setup::local().start().await;
    let script = r#"value=$(od -An -N12 -tx1 /dev/urandom | tr -d ' '); out credentials/login "$value"
        printf '\377' >"$BUNDLE_OUTPUT/credentials/binary"; echo "made $value"; exit 1"#;
    let operation = broker.begin("PUT", "a", json!({"script": script})).await;
    assert_eq!(broker.fails("a", &operation, "credentials/binary").await["log"], "made [redacted]\n");
}
