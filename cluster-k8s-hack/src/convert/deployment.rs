//! DeploymentConfigs as Deployments, and what points at them.

use cluster_k8s::objects::{is, name};
use format_json::{at, is_blank, items, take, text, without_nulls};
use serde_json::{Value, json};

use super::{Context, namespace_of};

/// OpenShift puts this label on the pods, and Services often select by it alone.
const POD_LABEL: &str = "deploymentconfig";

fn strategy(old: &Value) -> Result<(Value, &Value), String> {
    let (field, mut new) = match text(&old["type"]) {
        "" | "Rolling" => ("rollingParams", json!({"type": "RollingUpdate"})),
        "Recreate" => ("recreateParams", json!({"type": "Recreate"})),
        other => return Err(format!("spec.strategy.type: a Deployment has no {other} strategy")),
    };
    let parameters = &old[field];
    if let Some(hook) = ["pre", "mid", "post"].iter().find(|hook| !is_blank(&parameters[hook])) {
        return Err(format!("spec.strategy.{field}.{hook}: a Deployment has no hooks"));
    }
    if !is_blank(&old["customParams"]) {
        return Err("spec.strategy.customParams: a Deployment runs no command of its own".to_owned());
    }
    if field == "rollingParams" {
        // Where only one bound is given, the other is 0, unless that would make both 0.
        let is_none = |bound: &Value| bound.is_null() || *bound == 0 || bound == "0%";
        let bound = |own: &str, other: &str| match &parameters[own] {
            Value::Null if is_none(&parameters[other]) => json!("25%"),
            Value::Null => json!(0),
            given => given.clone(),
        };
        new["rollingUpdate"] = json!({"maxSurge": bound("maxSurge", "maxUnavailable"), "maxUnavailable": bound("maxUnavailable", "maxSurge")});
    }
    Ok((new, &parameters["timeoutSeconds"]))
}

impl Context<'_> {
    pub(super) fn deployment(&mut self, config: &Value) -> Result<Value, String> {
        let spec = &config["spec"];
        if spec["test"] == true {
            return Err("spec.test: a Deployment does not scale itself to zero after a rollout".to_owned());
        }
        if spec["triggers"] == json!([]) {
            return Err("spec.triggers: a Deployment cannot wait to be rolled out by hand".to_owned());
        }
        if spec["triggers"].is_array()
            && !items(&spec["triggers"]).iter().any(|trigger| trigger["type"] == "ConfigChange")
        {
            self.adapted.note(config, "as a Deployment, it rolls out whenever its pod template changes");
        }
        let (strategy, timeout) = strategy(&spec["strategy"])?;
        let mut pods = spec["template"].clone();
        let label = at(&mut pods, &["metadata", "labels", POD_LABEL]);
        if label.is_null() {
            *label = name(config).into();
        }
        let labels = &pods["metadata"]["labels"];
        let mut selector = if is_blank(&spec["selector"]) { labels } else { &spec["selector"] }.clone();
        *at(&mut selector, &[POD_LABEL]) = labels[POD_LABEL].clone();
        Ok(without_nulls(json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": config["metadata"],
            "spec": {
                "replicas": if spec["replicas"].is_null() { json!(0) } else { spec["replicas"].clone() },
                "selector": {"matchLabels": selector},
                "template": pods,
                "strategy": strategy,
                "progressDeadlineSeconds": timeout,
                "minReadySeconds": spec["minReadySeconds"],
                "revisionHistoryLimit": spec["revisionHistoryLimit"],
                "paused": spec["paused"],
            },
        })))
    }

    /// Points Services and autoscalers at the Deployment that a DeploymentConfig became.
    pub(super) fn retarget(&self, mut object: Value) -> Value {
        if is(&object, "autoscaling", "HorizontalPodAutoscaler")
            && object["spec"]["scaleTargetRef"]["kind"] == "DeploymentConfig"
        {
            let name = object["spec"]["scaleTargetRef"]["name"].clone();
            *at(&mut object, &["spec", "scaleTargetRef"]) =
                json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
        }
        // OpenShift labels the pods of each rollout `deployment: NAME-NUMBER`.
        let rollout = text(&object["spec"]["selector"]["deployment"])
            .rsplit_once('-')
            .filter(|(_, number)| number.parse::<u32>().is_ok());
        let config =
            rollout.and_then(|(name, _)| self.find("DeploymentConfig", namespace_of(&object, self.namespace), name));
        if let Some(config) = config.filter(|config| {
            is(&object, "", "Service") && config["spec"]["template"]["metadata"]["labels"]["deployment"].is_null()
        }) {
            take(&mut object, &["spec", "selector", "deployment"]);
            let own = config["spec"]["template"]["metadata"]["labels"][POD_LABEL].as_str();
            *at(&mut object, &["spec", "selector", POD_LABEL]) = own.unwrap_or(name(config)).into();
        }
        object
    }
}
