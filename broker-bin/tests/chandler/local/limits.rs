//! Past a limit comes a clear refusal, and no more memory than the limit allows.

use std::{net::TcpStream, process::Command, sync::Arc};

use broker_core::{Service, SourceBudget};
use serde_json::{Value, json};

use crate::support::{
    Process, Ran, assert_holds, chandler, run, serve_mock, server::Setup, template::template, until, write,
};

/// `command`, under what the shell's `ulimit` makes of `limit`.
fn limited(limit: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit {limit} && exec \"$@\""), "sh"]);
    shell.arg(command.get_program()).args(command.get_args());
    shell
}

/// Runs a command on a file, with 256 MiB of memory.
fn capped(arguments: &[&str], file: impl ToString) -> Ran {
    let setup = Setup::new();
    write(setup.path("file"), file.to_string());
    run(&mut limited("-d 262144", chandler().args(arguments).arg(setup.path("file"))))
}

fn many(count: usize, item: impl Fn(usize) -> Value) -> Value {
    (0..count).map(item).collect()
}

fn spec(parameters: Value) -> String {
    json!({"version": "1.0", "name": "a", "plans": [{"name": "p", "parameters": parameters}]}).to_string()
}

/// Aliases that make a list of `10.pow(levels)` values.
fn aliases(levels: usize) -> String {
    let level = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
    "a0: &a0 0\n".to_owned() + &(1..=levels).map(level).collect::<String>()
}

#[test]
fn a_spec_past_a_limit_is_refused() {
    let with_pattern = |pattern| json!({"name": "n", "type": "string", "pattern": pattern});
    for (file, cause) in [
        (" ".repeat(2 << 20), "at most 1 MiB"),
        ("[".repeat(200) + &"]".repeat(200), "nested more than 64 deep"),
        (aliases(9), "aliases expand to more than 16 MiB"),
        (format!("[{}]", "0,".repeat(300_000)), "more than 250000 values"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(10_000)), "aliases expand to more than 16 MiB"),
        (spec(json!([with_pattern("a".repeat(5000))])), "at most 4096 bytes"),
        (spec(many(99, |n| with_pattern(format!("{n}(a{{999}}){{999}}")))), "compile to more than 64 MiB"),
        (spec(many(5000, |n| json!({"name": n, "type": "int"}))), "larger than 64 kB"),
    ] {
        capped(&["bundle", "catalog"], file).fails_with(cause);
    }
}

#[test]
fn a_template_past_a_limit_is_refused() {
    let repeated = |value: String, text: &str| {
        template(json!([{"name": "A", "value": value}]), many(5000, |_| json!({"kind": "X", "a": text})))
    };
    let mut labelled = repeated(String::new(), "");
    labelled["labels"] = json!({"a": "x".repeat(100_000)});
    for (file, cause) in [
        (repeated("x".repeat(100_000), "${A}"), "64 MiB"),
        (repeated(many(10_000, |_| json!(0)).to_string(), "${{A}}"), "1000000 values"),
        (labelled, "64 MiB"),
        (template(many(10_001, |n| json!({"name": n})), json!([])), "at most 10000 parameters"),
    ] {
        let ran = capped(&["template", "process", "-f"], file);
        assert_eq!(ran.stdout, "", "half a list must never reach kubectl");
        ran.fails_with(cause);
    }
    run(&mut limited("-d 262144", chandler().args(["template", "process", "-f", "/dev/zero"]))).fails_with("32 MiB");
    run(&mut limited("-d 262144", chandler().args(["serve", "-c", "/dev/zero"]))).fails_with("1 MiB");
}

#[test]
fn a_source_may_hold_only_so_much() {
    let service = |bytes| Ok(Arc::new(Service { payload: "x".repeat(bytes).into(), ..Service::default() }));
    let (mut budget, mut large) = (SourceBudget::default(), service(500 << 10));
    budget.admit(&mut large).unwrap();
    assert!(matches!(large, Err(cause) if cause.is_permanent() && cause.to_string().contains("480 KiB")));
    let mut usual = service(450 << 10);
    let (count, fault) = (1..200).find_map(|count| Some((count, budget.admit(&mut usual).err()?))).unwrap();
    assert_eq!((count, fault.to_string().as_str()), (146, "its services take more than 64 MiB"));
}

#[tokio::test]
async fn a_request_past_a_limit_is_refused_and_one_at_it_is_kept() {
    let setup = Setup::local();
    setup.rewrite_probe(json!({"plans": [{"name": "p", "parameters": [
        {"name": "tree", "type": "array", "updatable": true},
        {"name": "script", "type": "string"},
    ]}]}));
    let broker = setup.start().await;
    let tree = |depth| json!({"tree": (0..depth).fold(json!(0), |inner, _| json!([inner]))});

    broker.put(&"a".repeat(512), tree(64)).await.is(201);
    assert_eq!(broker.fetch(&"a".repeat(512)).await.is(200)["parameters"], tree(64));
    broker.put(&"a".repeat(513), json!({})).await.refuses(400, "512 bytes");
    broker.put("b", tree(125)).await.refuses(400, "nested at most 64 deep");
    broker.patch(&"a".repeat(512), tree(125)).await.refuses(400, "nested at most 64 deep");
    broker.change("PUT", "b", json!({"context": tree(125)}), false).await.refuses(400, "nested at most 64 deep");
    broker.put("b", tree(200)).await.refuses(400, "recursion limit");
    broker.put("b", json!({"script": "x".repeat(1 << 20)})).await.refuses(413, "1 MiB");
    broker.put("b", json!({"tree": many(6000, |_| json!({"": 0}))})).await.refuses(413, "10000 values");
    broker.put("quoted", json!({"script": format!(": '\"{}'", ",".repeat(20_000))})).await.is(201);

    for (id, script, cause) in [
        ("c", format!("out credentials.json '{}'", tree(125)), "nested at most 64 deep"),
        ("d", "head -c 17000000 /dev/zero >\"$BUNDLE_OUTPUT/state/a\"".to_owned(), "at most 16 MiB"),
        ("e", "out credentials/a \"$(seq 30000)\"".to_owned(), "96 KiB"),
    ] {
        broker.put(id, json!({"script": format!("[ $action != provision ] || {script}")})).await.refuses(500, cause);
        broker.delete(id).await.is(200);
    }
}

#[tokio::test]
async fn silent_connections_cannot_shut_a_client_out() {
    let setup = Setup::local();
    let address = format!("127.0.0.1:{}", setup.port);
    let process =
        Process::spawn(limited("-n 128", &setup.command(&["serve", "--listen", &address])), setup.path("log"));
    process.wait_for_log("listening").await;

    let silent: Vec<_> = (0..200).map(|_| TcpStream::connect(&address).unwrap()).collect();
    let mut broker = crate::support::osb::Osb::new(format!("https://{address}"));
    broker.choose_first_service().await;
    broker.put("a", json!({})).await.is(201);
    assert!(!process.log().contains("cannot accept"), "it ran out of files");
    drop(silent);
}

#[tokio::test]
async fn a_registry_that_never_ends_is_given_up() {
    let page = async |uri: axum::http::Uri| {
        let name = "a".repeat(if uri.path() == "/v2/_catalog" { 3 << 20 } else { 9 << 20 });
        (
            [("link", format!("<?{}x>; rel=next", uri.query().unwrap_or_default()))],
            format!(r#"{{"repositories": ["{name}"]}}"#),
        )
    };
    let url = serve_mock(axum::Router::new().fallback(page)).await;
    let entry = |kind| json!({"type": kind, "name": kind, "url": url, "white_list": [".*"]});
    let setup = Setup::new().with(json!({"registry": [entry("apiv2"), entry("rhcc")]}));
    let broker = setup.with_mock_cluster(axum::Router::new()).await.start().await;
    for (index, cause) in ["longer than 100000 names or 16 MiB", "at most 8 MiB"].into_iter().enumerate() {
        until("the fault", || async { broker.source(index).await["fault"].is_string() }).await;
        assert_holds(&broker.source(index).await["fault"], cause);
    }
}
