use base64::{Engine, prelude::BASE64_STANDARD};
use proptest::prelude::*;
use serde_json::json;

use super::*;

fn knowing(secret: &str) -> Redactor {
    let mut redactor = Redactor::default();
    redactor.add(secret);
    redactor
}

fn values(object: Value) -> Values {
    serde_json::from_value(object).unwrap()
}

fn noise(length: usize) -> Vec<u8> {
    std::iter::repeat_with(rand::random).take(length).collect()
}

fn wrapped(bytes: &[u8], between: &str) -> String {
    let text = BASE64_STANDARD.encode(bytes);
    text.as_bytes().chunks(76).map(String::from_utf8_lossy).collect::<Vec<_>>().join(between)
}

#[test]
fn a_secret_is_hidden_in_each_disguise() {
    let redactor = knowing("it's \"wörd\" 😀<$x");
    for disguise in [
        "it's \"wörd\" 😀<$x",
        r#"it's \"w\u00f6rd\" \ud83d\ude00\u003c$x"#,
        r#"it's \\\"w\\u00F6rd\\\" \\ud83d\\ude00<$x"#,
        r#"it'\''s "wörd" 😀<$x"#,
        r#"it'"'"'s "wörd" 😀<$x"#,
        r#"it\'s "w\303\266rd" \360\237\230\200<$x"#,
        r#"it\'s\ \"wörd\"\ 😀\<\$x"#,
        "it%27s+%22w%C3%B6rd%22%20%F0%9F%98%80%3c%24x",
    ] {
        assert_eq!(redactor.redact(&format!("<{disguise}>")), "<[redacted]>", "{disguise}");
    }
}

#[test]
fn base64_is_hidden_however_it_is_aligned_and_wrapped() {
    let secret = hex::encode(noise(200));
    for (before, between) in [("", "\n"), ("a", "\r\n    "), ("u:", "\\n")] {
        let text = wrapped(format!("{before}{secret}").as_bytes(), between);
        let shown = knowing(&secret).redact(&format!("[{text}]"));
        assert_eq!(shown.trim_end_matches(['=', ']']), format!("[{}[redacted", &text[..before.len()]));
    }
    assert_eq!(knowing("hunter2").redact("Basic dTpodW50ZXIy!"), "Basic dT[redacted]!");
}

#[test]
fn any_long_part_of_a_secret_is_hidden() {
    for secret in [hex::encode(noise(20_000)), "x".repeat(40_000)] {
        let redactor = knowing(&secret);
        assert_eq!(redactor.redact(&format!("{} was refused", &secret[31_999..])), "[redacted] was refused");
        assert_eq!(redactor.redact(&format!("got {}...", &secret[..30])), "got [redacted]...");
    }
}

#[test]
fn files_are_hidden_whatever_they_hold() {
    let (mut redactor, binary) = (Redactor::default(), noise(2 << 20));
    redactor.add_file("state/keystore.bin", &binary);
    redactor.add_file("credentials/pin", b"swordfish\n");
    redactor.add_file("state/phase", b"created\n");
    redactor.add_file("state/env", b"REGION=eu-west-1\nDB_PASSWORD='k3y-one'\n");
    redactor.add_file("state/tf.json", br#"{"resources": [{"region": "eu-west-1", "admin_password": "k3y-two"}]}"#);

    let log = format!("({})", wrapped(&binary[1_000_003..1_006_003], "\n"));
    assert_eq!(redactor.redact(&log), "([redacted])");
    assert_eq!(
        redactor.redact("created in eu-west-1 with swordfish, k3y-one, k3y-two"),
        "created in eu-west-1 with [redacted], [redacted], [redacted]"
    );
}

#[test]
fn secrets_that_the_run_made_are_hidden_by_their_look() {
    for (text, shown) in [
        (r#"{"db_password": "a \" b", "port": 1}"#, r#"{"db_password": [redacted], "port": 1}"#),
        (r#"{"name": "PGPASSWORD", "value": "x1"}"#, r#"{"name": "PGPASSWORD", "value": [redacted]}"#),
        (r"+ PASSWORD='a'\''b c' psql", "+ PASSWORD=[redacted] psql"),
        ("made password: swordfish for app", "made password: [redacted] for app"),
        ("secret_key: hunter was set", "secret_key: [redacted] was set"),
        ("postgres://app:x@1@db/app failed", "postgres://app:[redacted]@db/app failed"),
        ("postgres://app:Xk3/9f@db:5432/app", "postgres://app:[redacted]@db:5432/app"),
        ("https://db:8443/@me", "https://db:8443/@me"),
        ("Authorization: Bearer abc\nnext", "Authorization: [redacted]\nnext"),
        ("a\n-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----\nb", "a\n[redacted]\nb"),
        ("AAAA\n-----END PRIVATE KEY-----\nb", "[redacted]\nb"),
    ] {
        assert_eq!(Redactor::default().redact(text), shown);
    }
}

#[test]
fn ordinary_words_survive() {
    let mut redactor = Redactor::default();
    let parameters = json!({
        "region": "eu-west-1", "keyspace": "orders", "note": "exists", "pin": "admin",
        "backend": {"engine": "postgres", "apiKey": "k3y-one"}, "values": {"tier": "large", "auth": {"rootPassword": "k3y-two"}},
    });
    redactor.add_parameters(&values(parameters), &["pin".to_owned(), "values".to_owned()].into());
    redactor.add_values(&values(json!({"username": "reader", "uri": "postgres://reader:k3y%2Dthree@db.team.svc/app"})));

    for text in [
        "No capacity in region eu-west-1 for a large postgres",
        "Secret db-secret: already exists",
        "secret/db-secret: created",
        r#"failed to create secret: namespaces "x" not found"#,
        r#"failed to get token: Post "https://login.example/": EOF"#,
        "expose-password: a path in it matches nothing",
        "cannot read secret: forbidden; secretName: db",
        "ask an administrator why reader cannot reach orders on db.team.svc",
    ] {
        assert_eq!(redactor.redact(text), text);
    }
    assert_eq!(
        redactor.redact("mysql -padmin, admin, k3y-one, k3y-two, k3y-three"),
        "mysql -p[redacted], [redacted], [redacted], [redacted], [redacted]"
    );
}

#[test]
fn of_a_url_among_credentials_only_what_is_safe_is_shown() {
    for (url, secret, shown) in [
        ("postgres://app:Xk3/9fQz+Lm2@db:5432/app", "Xk3/9fQz+Lm2", "postgres://app:[redacted]@db:5432/app"),
        ("postgres://app:12/9fQz@db/app", "12/9fQz", "postgres://app:[redacted]/app"),
        ("https://Ab12Cd34Ef56Gh78@git.example/repo", "Ab12Cd34Ef56Gh78", "https://[redacted]@git.example/repo"),
        (
            "jdbc:sqlserver://db;user=reader;pwd=Zq81mmTr0",
            "Zq81mmTr0",
            "jdbc:sqlserver://db;user=reader;pwd=[redacted]",
        ),
        ("https://hooks.example/ping/5f0c-77ab-41d2", "5f0c-77ab-41d2", "https://hooks.example/ping/[redacted]"),
        ("https://blob.example/?sig=Ab1%2FCd2&tls=true", "Ab1/Cd2", "https://blob.example/?sig=[redacted]&tls=true"),
    ] {
        let mut redactor = Redactor::default();
        redactor.add_values(&values(json!({"uri": url})));
        assert_eq!(redactor.redact(&format!("{url} with {secret}")), format!("{shown} with [redacted]"));
    }
}

#[test]
fn a_public_name_does_not_uncover_a_connection_string() {
    let (mut redactor, source) = (Redactor::default(), "app:Zq81mmTr0@tcp(db:3306)/app");
    redactor.add_values(&values(json!({"database": source, "host": "db.team.svc"})));
    redactor.add_file("credentials/db", b"uid=a;pwd=k3y");
    assert_eq!(
        redactor.redact(&format!("{source}, Zq81mmTr0, uid=a;pwd=k3y, db.team.svc")),
        "[redacted], [redacted], [redacted], db.team.svc"
    );
}

#[test]
fn a_parameter_with_a_secret_inside_is_left_out_whole() {
    let shown = json!({
        "keyspace": "orders", "tags": [{"key": "team", "value": "a"}], "tls": {"secretName": "db", "useToken": true},
        "site": "https://user@example.org/?page=1",
    });
    let mut all = values(json!({
        "credentials": {"id": "a"}, "backend": {"users": [{"password": "a"}]}, "pin": 1,
        "env": [{"name": "API_TOKEN", "value": "a"}], "source": "postgres://a:b@db", "jdbc": "jdbc:x://db?password=a",
    }));
    all.extend(values(shown.clone()).0);
    assert_eq!(Value::from(without_passwords(all, &["pin".to_owned()].into())), shown);
}

#[test]
fn a_url_loses_its_secrets_and_still_leads_to_its_site() {
    let mut redactor = knowing("s3cret/x");
    redactor.add("admin");
    redactor.add("12/x#Lm2");
    for (url, clean) in [
        ("https://root:p@ss@db.example/a?b=c#d", "https://db.example/a?b=c#d"),
        ("root:pw@db.example", "db.example"),
        ("https://root:Xk3/9fQz+Lm2@db.example/d", "https://db.example/d"),
        ("https://root:Xk3#9fQz@db.example/d", "https://db.example/d"),
        ("https://root:12/x#Lm2@db.example/d", "https://db.example/d"),
        ("https://[::1]:8443/@me?as=admin@example.org", "https://[::1]:8443/@me"),
        ("https://db.example/in/s3cret/x/home", "https://db.example/"),
        ("https://db.example/admin?password=a&tab=1&p=s3cret%2Fx", "https://db.example/admin?tab=1"),
        ("https://db.example/in/s3cret%2Fx/home", "https://db.example/"),
        ("https://db.example/@me?token=own&bypass=1", "https://db.example/@me?token=own&bypass=1"),
    ] {
        assert_eq!(redactor.clean_url(url), clean);
    }
}

proptest! {
    #[test]
    fn no_text_around_a_secret_uncovers_it(
        around in r#"(password|value|PRIVATE KEY-----|BEGIN |://|\\u|d83d|[:=@"'\\% ,?&#é\n\x1b\[0a-]){0,24}"#,
    ) {
        let mut redactor = knowing("hunter2!");
        redactor.add_file("state/file", around.as_bytes());
        redactor.add_file("credentials/uri", format!("x://{around}").as_bytes());
        let text = format!("{around}hunter2!{around}");
        prop_assert!(!redactor.redact(&text).contains("hunter2!"));
        let url = format!("https://host/?a=hunter2!&{around}");
        prop_assert!(!redactor.clean_url(&url).contains("hunter2!"));
    }
}
