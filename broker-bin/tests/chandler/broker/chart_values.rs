//! A chart's values, which are judged before anything runs.

use serde_json::json;

use crate::support::{charts::ChartSource, lab::Lab, server::Setup};

#[tokio::test(flavor = "multi_thread")]
async fn an_order_is_refused_for_what_only_the_merged_values_show() {
    let lab = Lab::new();
    let setup = lab.admit(Setup::new()).await;
    let source = ChartSource::in_repository(&setup).await;
    // `replicas` comes from the plan, and `port` from the chart.
    source.set_schema(&json!({"if": {"required": ["replicas", "port"]}, "then": {"required": ["token"]}}));
    source.publish("1.0.0");
    let server = setup.with(json!({"registry": [source.entry], "broker": {"auto_escalate": true}})).start().await;
    let broker = server.within(&lab.namespace("team").await);
    broker.put("a", json!({})).await.refuses(400, r#"parameter "token" is required"#);
}
