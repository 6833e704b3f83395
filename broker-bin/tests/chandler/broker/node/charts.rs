//! Helm charts as services.

use serde_json::{Value, json};

use crate::support::{
    assert_holds,
    charts::ChartSource,
    lab::{Lab, kubectl},
    osb::insecure_client,
    server::Setup,
    until,
};

async fn greets(credentials: &Value, expected: &str) {
    let url = format!("{}/{}", credentials["uri"].as_str().unwrap(), credentials["token"].as_str().unwrap());
    let client =
        insecure_client().timeout(std::time::Duration::from_secs(2)).pool_max_idle_per_host(0).build().unwrap();
    until(expected, || async {
        async { client.get(&url).send().await?.text().await }.await.is_ok_and(|text| text == expected)
    })
    .await;
}

async fn lifecycle(lab: &Lab, setup: Setup, source: ChartSource) {
    ["1.9.0", "1.2.0", "2.0.0-rc.1"].iter().for_each(|version| source.publish(version));
    let server = setup.with(json!({"registry": [source.entry], "broker": {"auto_escalate": true}})).start().await;
    let team = lab.namespace("team").await;
    let (broker, pair, single) = (server.within(&team), server.plan(0), server.plan(1));
    assert_eq!([&pair["description"], &single["name"]], ["Two servers", "single"]);
    assert_holds(&single["maintenance_info"]["version"], "1.9.0+");
    broker.put("a", json!({})).await.refuses(400, "token");
    broker.put("a", json!({"token": "opensesame", "replicas": 9})).await.refuses(400, "replicas");

    let greeting = "{{ 7*7 }}, a=b";
    broker
        .change(
            "PUT",
            "a",
            json!({"plan_id": single["id"], "parameters": {"token": "opensesame", "greeting": greeting}}),
            false,
        )
        .await
        .is(201);
    assert_eq!(broker.fetch("a").await.is(200)["parameters"], json!({"greeting": greeting}));
    let credentials = broker.put("a/b", json!({})).await.is(201)["credentials"].take();
    greets(&credentials, greeting).await;

    source.publish("1.10.0+build");
    let offered =
        broker.refresh_until(|services| services[0] != server.service).await[0]["plans"][0]["maintenance_info"].take();
    broker
        .change(
            "PATCH",
            "a",
            json!({"maintenance_info": offered, "plan_id": pair["id"], "parameters": {"greeting": "Ahoy", "token": "opensecond"}}),
            false,
        )
        .await
        .is(200);
    assert_holds(source.helm(&["list", "-n", &team]), "greeter-1.10.0");
    assert_eq!(
        lab.list(&format!("/apis/apps/v1/namespaces/{team}/deployments")).await[0]["status"]["readyReplicas"],
        2
    );
    let credentials = broker.fetch("a/b").await.is(200)["credentials"].take();
    greets(&credentials, "Ahoy").await;

    // The Secret is changed first, and then the server refuses the port.
    broker.patch("a", json!({"token": "neverworks", "port": 70000})).await.refuses(500, "rolled back");
    assert_eq!(broker.put("a/c", json!({})).await.is(201)["credentials"], credentials);
    broker.put("failed", json!({"token": "opensesame", "port": 70000})).await.refuses(500, "containerPort");

    // Helm knows nothing of a release whose Secret is gone.
    broker.put("forgotten", json!({"token": "opensesame"})).await.is(201);
    let release = format!("helm-{}", &broker_core::ids::digest("forgotten")[..12]);
    kubectl(&["delete", "secrets", "-n", &team, "-l", &format!("owner=helm,name={release}")], "").ok();
    broker.delete("forgotten").await.is(200);
    let deployments = lab.list(&format!("/apis/apps/v1/namespaces/{team}/deployments")).await;
    assert!(!deployments.is_empty() && !json!(deployments).to_string().contains(&release));

    for subject in ["failed", "a/b", "a/c", "a"] {
        broker.delete(subject).await.is(200);
    }
    until("an empty namespace", || async { lab.contents(&team).is_empty() }).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chart_of_a_repository_goes_through_its_whole_life() {
    let lab = Lab::new();
    let setup = lab.admit(Setup::new()).await;
    lifecycle(&lab, setup.clone(), ChartSource::in_repository(&setup).await).await;
}

#[tokio::test]
async fn a_chart_of_a_registry_goes_through_its_whole_life() {
    let lab = Lab::new();
    let setup = lab.admit(Setup::new()).await;
    lifecycle(&lab, setup.clone(), ChartSource::in_registry(&setup)).await;
}
