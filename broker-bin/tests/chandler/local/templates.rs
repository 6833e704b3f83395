//! `chandler template process`, and the conversion for Kubernetes.

use serde_json::{Value, json};

use crate::support::{
    Ran, assert_holds, merge,
    template::{command, object, template, workload},
    write,
};

fn items(ran: Ran) -> Vec<Value> {
    serde_json::from_str::<Value>(&ran.ok()).unwrap()["items"].as_array().unwrap().clone()
}

fn convert(objects: Value, flags: &[&str]) -> Ran {
    command(&template(json!([]), objects), &[&["process", "--target", "kubernetes", "-n", "team"], flags].concat())
}

fn route(spec: Value) -> Value {
    let mut route = object(
        "v1",
        "Route",
        "web",
        json!({"spec": {"host": "web.example", "to": {"kind": "Service", "name": "web"}}}),
    );
    merge(&mut route["spec"], spec);
    route
}

fn service() -> Value {
    let ports = json!([{"name": "admin", "port": 81}, {"name": "http", "port": 80, "targetPort": 8080}]);
    object("v1", "Service", "web", json!({"spec": {"ports": ports, "selector": {"deployment": "web-1"}}}))
}

#[test]
fn values_come_from_flags_then_files_then_defaults_then_generators() {
    let generated = |name| json!({"name": name, "generate": "expression", "from": "[a-a]{3}"});
    let parameters = json!([{"name": "A", "required": true}, {"name": "B", "required": true}, {"name": "C", "value": 1.10}, generated("D"), generated("E")]);
    let sample = template(parameters, json!([{"kind": "X", "all": "${A}|${B}|${C}|${D}|${E}"}]));
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("my values").display().to_string();
    write(&file, "A=file\r\nB=file\r\n");

    assert_eq!(
        items(command(&sample, &["process", "-p", "A=x,B=y", "-p", "E=", "--param-file", &file]))[0]["all"],
        "x,B=y|file|1.1|aaa|"
    );
    command(&sample, &["process"]).fails_with("parameters A, B are required");
    command(&sample, &["process", "-p", "Z=1"]).fails_with("unknown parameter Z");
    command(&sample, &["process", "-p", "A=1", "-p", "A=2"]).fails_with("given twice");
}

#[test]
fn yaml_output_keeps_text_that_looks_like_something_else() {
    let texts = json!({"y": "yes", "a": ["on", "N", "0644", "1e3", "1_000", "0x10", "~", "", " a", "a\nb \n", "a: b", "#", "<<"], "<<": "1"});
    let output = command(&template(json!([]), json!([{"kind": "X", "data": texts}])), &["process", "-o", "yaml"]).ok();
    assert_eq!(format_yaml::parse(&output).unwrap().to_json()["items"][0]["data"]["a"], texts["a"], "{output}");
    assert!(!output.contains(" y: "), "{output}");
}

#[test]
fn a_deployment_config_keeps_its_image_its_strategy_and_its_services() {
    let mut config = workload("web", "true");
    let trigger = json!({"type": "ImageChange", "imageChangeParams": {"containerNames": ["main"], "from": {"kind": "ImageStreamTag", "name": "own:stable"}}});
    merge(
        &mut config["spec"],
        json!({"replicas": null, "triggers": [trigger], "strategy": {"rollingParams": {"maxSurge": 1, "timeoutSeconds": 90}}}),
    );
    let alias =
        json!({"name": "stable", "from": {"kind": "ImageStreamTag", "name": "base:1", "namespace": "openshift"}});
    let objects = json!([config, service(), object("v1", "ImageStream", "own", json!({"spec": {"tags": [alias]}}))]);
    convert(objects.clone(), &[])
        .fails_with("DeploymentConfig web: image trigger: no image is known for team/own:stable");

    let [deployment, service] =
        items(convert(objects, &["--image-stream", "openshift/base:1=registry.example/base"])).try_into().unwrap();
    let spec = &deployment["spec"];
    assert_eq!(spec["template"]["spec"]["containers"][0]["image"], "registry.example/base");
    assert_eq!([&spec["replicas"], &spec["progressDeadlineSeconds"]], [0, 90]);
    assert_eq!(spec["strategy"]["rollingUpdate"], json!({"maxSurge": 1, "maxUnavailable": 0}));
    assert_eq!(spec["template"]["metadata"]["labels"], json!({"name": "web", "deploymentconfig": "web"}));
    assert_eq!(service["spec"]["selector"], json!({"deploymentconfig": "web"}));
}

#[test]
fn a_route_becomes_an_ingress_for_one_host() {
    let tls = json!({"termination": "edge", "certificate": "C", "key": "K"});
    let objects = json!([service(), route(json!({"host": "", "port": {"targetPort": 8080}, "tls": tls}))]);
    convert(objects.clone(), &[]).fails_with("Route web: spec.host");
    convert(json!([service(), route(json!({"host": "*.example"}))]), &[]).fails_with("Route web: spec.host");

    let [_, secret, ingress] = items(convert(objects, &["--ingress-domain", "apps.example"])).try_into().unwrap();
    let rule = &ingress["spec"]["rules"][0];
    assert_eq!(rule["host"], "web-team.apps.example");
    assert_eq!(rule["http"]["paths"][0]["backend"], json!({"service": {"name": "web", "port": {"number": 80}}}));
    assert_eq!(ingress["spec"]["tls"], json!([{"hosts": [rule["host"]], "secretName": secret["metadata"]["name"]}]));
    assert_eq!(secret["stringData"]["tls.key"], "K");
}

#[test]
fn with_a_gateway_a_route_keeps_its_weights() {
    let spec = json!({"port": {"targetPort": "http"}, "alternateBackends": [{"name": "web", "weight": 5}], "tls": {"termination": "edge"}});
    let converted = items(convert(json!([service(), route(spec)]), &["--gateway", "edge/public"])).remove(1);
    assert_eq!(converted["spec"]["parentRefs"], json!([{"namespace": "edge", "name": "public", "port": 443}]));
    assert_eq!(
        converted["spec"]["rules"][0]["backendRefs"],
        json!([{"name": "web", "port": 80, "weight": 100}, {"name": "web", "port": 80, "weight": 5}])
    );
}

#[test]
fn flags_name_the_controller_the_listener_and_the_issuer() {
    let mut service = service();
    service["metadata"]["annotations"] = json!({"service.beta.openshift.io/serving-cert-secret-name": "tls"});
    let objects = json!([service, route(json!({"tls": {"termination": "passthrough"}}))]);
    let with = |flags: &[&str]| convert(objects.clone(), &[&["--certificate-issuer", "Issuer/own"], flags].concat());

    with(&["--ingress-controller", "ingress-nginx"]).fails_with("--enable-ssl-passthrough");
    let [_, certificate, _, ingress] =
        items(with(&["--ingress-controller", "ingress-nginx", "--ssl-passthrough"])).try_into().unwrap();
    assert_eq!(certificate["spec"]["issuerRef"], json!({"group": "cert-manager.io", "kind": "Issuer", "name": "own"}));
    assert_eq!(ingress["metadata"]["annotations"]["nginx.ingress.kubernetes.io/ssl-passthrough"], "true");
    let converted = items(with(&["--gateway", "edge/public", "--passthrough-listener", "raw"])).remove(3);
    assert_eq!(converted["spec"]["parentRefs"][0]["sectionName"], "raw");
    convert(objects, &["--certificate-issuer", "team/own"]).fails_with("ClusterIssuer/NAME");
}

#[test]
fn legacy_roles_and_projects_keep_their_meaning() {
    let binding = json!({"roleRef": {"kind": "Role", "name": "edit"}, "userNames": ["system:serviceaccount:a:b"], "subjects": [{"kind": "User", "name": "ignored"}]});
    let objects = json!([
        object("v1", "RoleBinding", "b", binding),
        object("v1", "Role", "r", json!({"rules": [{"verbs": ["get"], "resources": ["pods"]}]})),
        object("v1", "ProjectRequest", "p", json!({"displayName": "P"})),
    ]);
    let [binding, role, namespace] = items(convert(objects, &[])).try_into().unwrap();
    assert_eq!(binding["roleRef"]["kind"], "ClusterRole");
    assert_eq!(binding["subjects"], json!([{"kind": "ServiceAccount", "namespace": "a", "name": "b"}]));
    assert_eq!(role["rules"][0]["apiGroups"], json!([""]));
    assert_eq!(
        [&namespace["kind"], &namespace["metadata"]["annotations"]["openshift.io/display-name"]],
        ["Namespace", "P"]
    );
}

#[test]
fn all_that_cannot_be_converted_is_named_at_once() {
    let mut hooked = workload("hooked", "true");
    hooked["spec"]["strategy"] = json!({"type": "Recreate", "recreateParams": {"mid": {"execNewPod": {}}}});
    let mut guarded = route(json!({}));
    guarded["metadata"] =
        json!({"name": "guarded", "annotations": {"haproxy.router.openshift.io/ip_whitelist": "10.0.0.1"}});
    let objects = json!([
        service(),
        hooked,
        guarded,
        route(json!({"tls": {"termination": "passthrough"}})),
        object("v1", "BuildConfig", "app", json!({}))
    ]);
    let refused = convert(objects, &[]).fails_with("BuildConfig app: spec.output.to");
    for cause in [
        "DeploymentConfig hooked: spec.strategy.recreateParams.mid",
        "Route web: spec.tls.termination",
        "Route guarded: annotation",
    ] {
        assert_holds(&refused.stderr, cause);
    }
    assert_eq!(refused.stdout, "");
}
