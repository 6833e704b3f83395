//! What must hold of state wherever a bundle runs and whatever stores it. The broker serves the file probe.

use serde_json::json;

use super::osb::Osb;

const FOLDERS: &str = r#"in=$BUNDLE_INPUT/state; new=$BUNDLE_OUTPUT/state; set -e"#;

/// Fills an instance's and a binding's state, and changes it in runs that succeed and that fail.
pub(crate) async fn lifecycle(broker: &Osb) {
    let script = format!(
        r#"{FOLDERS}
        check() {{ [ "$(sha256sum <"$1/a b/é/dump")" = "$(cat "$1/sum")" ]; }}
        fill() {{ mkdir -p "$1/a b/é"; head -c 16000000 /dev/urandom >"$1/a b/é/dump"; sha256sum <"$1/a b/é/dump" >"$1/sum"; }}
        [ $action = provision ] || check "$in"
        case $action:$(var size) in
          provision:*) fill "$new"; mkdir "$new/old"; for n in $(seq 200); do out state/old/$n $n; done; out state/.empty "" ;;
          update:2) [ "$(cat "$in/old/200")" = 200 ]; [ -f "$in/.empty" ]
            printf 'state/old\n\nstate/.empty\r\n' >"$BUNDLE_OUTPUT/remove"; out state/halfway yes; exit 1 ;;
          update:3) [ -f "$in/halfway" ]; [ ! -e "$in/old" ]; [ ! -e "$in/.empty" ] ;;
          bind:*) fill "$BUNDLE_OUTPUT/binding_state"; out state/bound yes ;;
          unbind:*) check "$BUNDLE_INPUT/binding_state"; [ -f "$in/bound" ]; out remove state/bound ;;
          deprovision:*) [ ! -e "$in/bound" ]; [ -f "$in/tried" ] || {{ out state/tried yes; exit 2; }} ;;
        esac"#
    );
    broker.put("large", json!({"script": script})).await.is(201);
    broker.patch("large", json!({"size": 2})).await.refuses(500, "exit code 1");
    broker.patch("large", json!({"size": 3})).await.is(200);
    broker.put("large/b", json!({"script": script})).await.is(201);
    broker.delete("large/b").await.is(200);
    broker.delete("large").await.refuses(500, "exit code 2");
    broker.delete("large").await.is(200);
}

/// Each create saves a handle and then goes wrong. Each delete fails unless it is given that handle.
pub(crate) async fn mishaps(broker: &Osb) {
    let cases = [
        (r#"out credentials/a "$(seq 25000)""#, "credentials are larger than 96 KiB"),
        (
            r#"head -c 2000000 /dev/zero | tr '\0' a >"$BUNDLE_OUTPUT/credentials/a""#,
            "credentials are larger than 96 KiB",
        ),
        (r#"out dashboard_url "https://a.example/$(seq -s / 2000)""#, "dashboard URL is larger than 4 KiB"),
        (r#"head -c 17000000 /dev/zero >"$new/dump""#, r#""state/dump" cannot be kept"#),
        (
            r#"for n in 1 2; do head -c ${n}000000 /dev/zero >"$new/$n"; done; head -c 14000000 /dev/zero >"$new/3""#,
            r#""3" cannot be kept"#,
        ),
        (r#"printf '\377' >"$BUNDLE_OUTPUT/credentials/der""#, r#""credentials/der" cannot be kept"#),
        (r#"out 'credentials/a b' c"#, r#""credentials/a b" cannot be kept"#),
        (r#"out "state/$(printf 'a\tb')" c"#, r#""state/a\tb" cannot be kept"#),
        (r#"mkfifo "$new/pipe" "$BUNDLE_OUTPUT/progress"; sleep 1"#, r#""state/pipe" cannot be kept"#),
        ("out expires_at soon", "expires_at is not an RFC 3339 time"),
        ("out remove handle", r#""handle" cannot be removed"#),
    ];
    let run = async |(number, (mishap, cause)): (usize, (&str, &str))| {
        let script = format!(
            r#"{FOLDERS}; if [ $action = provision ]; then out state/handle h-1; {mishap}; else grep -q h-1 "$in/handle"; fi"#
        );
        broker.put(&number.to_string(), json!({"script": script})).await.refuses(500, cause);
        broker.delete(&number.to_string()).await.is(200);
    };
    futures::future::join_all(cases.into_iter().enumerate().map(run)).await;
}
