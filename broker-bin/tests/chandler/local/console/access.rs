//! Who sees and may do what in the console, and what a bundle's text can do there.

use std::sync::Arc;

use broker_core::{
    Account, Authorizer, Broker, Fault, FixedSource, Job, Journal, MemorySecrets, NamespaceState, Outcome, Refusal,
    Results, Runner, Service, User, async_trait,
    osb::Plan,
    store::{Keys, MemoryStore, Vault},
};
use broker_http::{Accounts, Api, Credential};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::{Pages, after, order_path};
use crate::support::{
    assert_holds,
    osb::Osb,
    probe, serve_mock,
    server::{PASSWORD, Setup},
};

#[tokio::test]
async fn a_confined_account_reaches_only_its_own_services_and_instances() {
    let (setup, mut private) = (Setup::local(), probe::spec());
    private["name"] = "private".into();
    probe::write_folder(&setup.path("bundles/private"), &private, &setup.path("runs.txt"));
    let account = setup.account("team", json!({"namespaces": ["team"], "services": ["test-probe"]}));
    let broker = setup.clone().and_account(account).start().await;
    let client = broker.of_service("test-probe").await;
    client.put("theirs", json!({})).await.is(201);
    client.put("theirs/b", json!({})).await.is(201);
    let (admin, team) = (Pages::new(&client), Pages::new(&client.signed_in("team", PASSWORD)));

    let stranger = Pages::new(&client.with_header("authorization", "")).0;
    assert_eq!(stranger.get("/").await.headers["location"], "/console");
    let asked = stranger.get("/console/instances").await;
    assert_eq!((asked.status, asked.headers.contains_key("www-authenticate")), (401, true));

    admin.shows("/console", &["test-private", "/console/sources"]).await;
    admin.shows("/console/instances", &["theirs"]).await;
    admin.shows("/console/sources", &["Healthy", "2 services"]).await;
    let catalog = team.shows("/console", &["test-probe"]).await;
    assert!(!catalog.contains("private") && !catalog.contains("/console/sources"));
    assert!(!team.get("/console/instances", 200).await.contains("theirs"));
    team.get("/console/sources", 403).await;
    team.post("/console/sources/refresh", &[], 403).await;
    team.post(&order_path(&broker.of_service("test-private").await), &[("name", "x")], 404).await;
    team.post(&order_path(&client), &[("name", "x"), ("namespace", "other")], 403).await;
    for page in ["", "/update", "/upgrade", "/bind", "/delete", "/bindings/b", "/bindings/b/rotate"] {
        team.get(&format!("/console/instances/theirs{page}"), 404).await;
    }
    for form in ["update", "bind", "bindings/b/credentials", "bindings/b/rotate", "bindings/b/delete"] {
        team.post(&format!("/console/instances/theirs/{form}"), &[("name", "x"), ("p.size", "2")], 404).await;
    }
    team.post("/console/instances/theirs/delete", &[("confirmation", "theirs")], 303).await;
    assert_eq!(client.poll("theirs", "").await.is(200)["description"], "provision job completed");
    assert_eq!(setup.runs(), ["provision theirs", "bind theirs"]);
}

#[tokio::test]
async fn only_the_consoles_own_pages_can_send_a_form() {
    let broker = Setup::local().start().await;
    let bare = Pages::new(&broker).0.with_header("sec-fetch-site", "");
    let foreign = [
        bare.with_header("sec-fetch-site", "cross-site"),
        bare.with_header("sec-fetch-site", "same-site").with_header("origin", &broker.url),
        bare.with_header("origin", "https://other.example"),
        bare.with_header("origin", "null"),
    ];
    for client in foreign {
        client.send("POST", "/v2/bootstrap", None).await.is(403);
        Pages(client).post(&order_path(&broker), &[("name", "db")], 403).await;
    }
    Pages(bare.clone()).post(&order_path(&broker), &[("name", "db")], 403).await;
    assert_eq!(broker.get("/v2/service_instances").await.is(200)["instances"], json!([]));
    Pages(bare.with_header("origin", &broker.url)).post(&order_path(&broker), &[("name", "db")], 303).await;
}

#[tokio::test]
async fn text_from_bundles_and_platforms_stays_text() {
    const MARKUP: &str = "</textarea>\"'><u>marked</u>";
    let setup = Setup::local();
    let texts = json!({"displayName": MARKUP, "longDescription": MARKUP, "providerDisplayName": MARKUP, "bullets": [MARKUP],
        "documentationUrl": "javascript:go()", "supportUrl": "https://help.example/a\"b", "imageUrl": "https://icons.example/a.png"});
    let parameters = json!([
        {"name": "script", "type": "string"},
        {"name": MARKUP, "title": MARKUP, "description": MARKUP, "type": "string", "default": MARKUP, "display_group": MARKUP},
        {"name": "area", "type": "string", "display_type": "textarea", "default": MARKUP},
        {"name": "choice", "type": "enum", "enum": [MARKUP]},
    ]);
    let plan = json!({"name": "only", "description": MARKUP, "metadata": texts, "parameters": parameters});
    setup.rewrite_probe(json!({"description": MARKUP, "tags": [MARKUP], "metadata": texts, "plans": [plan]}));
    let broker = setup.start().await;
    broker.put("%3Cu%3E%2F%3F", json!({"script": "out dashboard_url 'javascript:go()'"})).await.is(201);
    broker
        .put("failed", json!({"script": "printf '<%s>log' u; out error \"$(printf '<%s>cause' u)\"; exit 1"}))
        .await
        .is(500);
    let pages = Pages::new(&broker);

    let list = pages.get("/console/instances", 200).await;
    let odd = after(&list, "<tbody>", "href");
    assert_eq!(odd, "/console/instances/%3Cu%3E%2F%3F");
    for path in ["/console?q=%3Cu%3E", &order_path(&broker), "/console/instances", odd, "/console/instances/failed"] {
        let page = pages.shows(path, &["&#60;u&#62;"]).await;
        assert!(
            !page.contains("<u>") && !page.contains("href=\"javascript") && !page.contains("icons.example"),
            "{page}"
        );
    }
    pages.shows(&order_path(&broker), &["href=\"https://help.example/a%22b\""]).await;
    pages.shows("/console/instances/failed", &["u&#62;log", "u&#62;cause"]).await;
    assert_holds(pages.0.get(odd).await.headers["content-security-policy"].to_str().unwrap(), "default-src 'none'");
}

#[tokio::test]
async fn what_a_platform_ordered_is_not_changed_and_is_deleted_only_when_abandoned() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let context = json!({"context": {"platform": "cloudfoundry", "instance_name": "orders"}});
    broker.change("PUT", "guid", context, false).await.is(201);
    broker.put("guid/b", json!({})).await.is(201);
    let (pages, instance) = (Pages::new(&broker), "/console/instances/guid");

    assert!(!pages.shows(instance, &["<h1>orders</h1>", "belongs to Cloud Foundry"]).await.contains("/update"));
    for form in ["update", "upgrade", "bind", "bindings/b/rotate"] {
        pages.post(&format!("{instance}/{form}"), &[("name", "x"), ("p.size", "2")], 403).await;
    }
    pages.post(&format!("{instance}/bindings/b/delete"), &[], 400).await;
    pages.post(&format!("{instance}/bindings/b/delete"), &[("abandoned", "true")], 303).await;
    pages.wait_for(instance, "None here").await;
    pages.post(&format!("{instance}/delete"), &[("confirmation", "orders")], 400).await;
    assert_eq!(setup.runs(), ["provision guid", "bind guid", "unbind guid"]);
    pages.post(&format!("{instance}/delete"), &[("confirmation", "orders"), ("abandoned", "true")], 303).await;
    broker.succeeds("guid", "deprovision").await;
}

/// A cluster in which each user may act in the namespace of their own name, and a token lists its verbs.
struct Cluster;

#[async_trait]
impl Authorizer for Cluster {
    async fn identify(&self, token: &SecretString, verb: &str, _: &str) -> Result<Arc<User>, Refusal> {
        match token.expose_secret().contains(verb) {
            true => Ok(Arc::new(User { username: "holder".to_owned(), ..User::default() })),
            false => Err(Refusal::Forbidden(format!("this token may not {verb}"))),
        }
    }

    async fn namespace(&self, _: &str) -> Result<NamespaceState, Fault> {
        Ok(NamespaceState::Open)
    }

    async fn may_act(&self, user: &User, namespace: &str, _: &Service) -> Result<bool, Fault> {
        Ok(user.username.rsplit(':').next() == Some(namespace))
    }
}

/// Prints a line and never ends.
struct Endless;

#[async_trait]
impl Runner for Endless {
    async fn run(&self, _: &Job, journal: &dyn Journal) -> Result<Outcome, Fault> {
        tokio::task::yield_now().await;
        journal.log("a line of output".to_owned());
        journal.halted().await;
        Ok(Ok(Results::default()))
    }
}

/// Two replicas of a broker with the user check, and with `services` in its catalog.
async fn replicas(services: usize) -> [Osb; 2] {
    let (store, secrets) = (Arc::new(MemoryStore::default()), Arc::new(MemorySecrets::default()));
    let service = |number| {
        let id = format!("s{number:04}");
        let about = if number == 1 { "Works with s0777" } else { "A service" };
        Service::new("kind", &id, &id, about, vec![Plan::new(&id, "plan", "plan")])
    };
    let start = async || {
        let vault = Vault::open(store.clone(), Keys::new(secrets.clone(), "keys")).await.unwrap();
        let builder = Broker::builder(vault).source(FixedSource::new("test", (0..services).map(service)));
        let broker = builder.runner("kind", Endless).authorizer(Arc::new(Cluster)).start().await.unwrap();
        let account = Account { name: "admin".to_owned(), asserts_identity: true, ..Account::default() };
        let accounts = Accounts::new(account.clone(), Credential::basic("admin", PASSWORD))
            .and(account, Credential::bearer(Arc::new(Cluster), None));
        Osb::new(serve_mock(broker_console::router(&Api::new(broker, accounts))).await)
    };
    [start().await, start().await]
}

#[tokio::test]
async fn the_user_check_judges_whoever_signed_in_on_any_replica() {
    let [one, other] = replicas(1).await;
    let (order, posing) = ("/console/services/s0000", Pages::new(&one.on_behalf_of("team")));

    assert_holds(posing.post(order, &[("name", "db"), ("namespace", "team")], 403).await, "chandler:account:admin");
    for replica in [&one, &other] {
        Pages::new(replica).post(order, &[("name", "db"), ("namespace", "admin")], 303).await;
    }
    Pages::new(&other).wait_for("/console/instances/db", "a line of output").await;

    let (form, deletion) = ([("name", "own"), ("namespace", "holder")], [("confirmation", "own")]);
    Pages::new(&one.with_token("get,post")).post(order, &form, 403).await;
    Pages::new(&one.with_token("put")).post(order, &form, 303).await;
    assert_holds(posing.post("/console/instances/own/delete", &deletion, 403).await, "may not deprovision");
    Pages::new(&one.with_token("get,post,put")).post("/console/instances/own/delete", &deletion, 403).await;
    Pages::new(&one.with_token("delete")).post("/console/instances/own/delete", &deletion, 303).await;
}

#[tokio::test]
async fn a_large_catalog_is_paged_and_a_search_puts_names_first() {
    let pages = Pages::new(&replicas(1000).await[0]);

    let second = pages.shows("/console?page=2", &["1000 services", "Page 2 of 42", ">s0024<", ">s0047<"]).await;
    let found = pages.shows("/console?q=S0777", &["2 services", ">s0001<"]).await;

    assert_eq!(second.matches("class=\"card\"").count(), 24);
    assert_eq!(after(&found, "class=\"card\"", "href"), "/console/services/s0777");
    pages.shows(&format!("/console?page={}", usize::MAX), &["No services here"]).await;
}
