//! BuildConfigs.

use super::*;

fn build(name: &str, from: &str) -> Value {
    let tag = |name: &str| json!({"kind": "ImageStreamTag", "name": name});
    let spec = json!({"strategy": {"dockerStrategy": {"from": tag(from)}}, "output": {"to": tag(name)}});
    object("build.openshift.io/v1", "BuildConfig", name, spec)
}

fn mapping(key: &str) -> Conversion {
    Conversion { image_streams: [(key.to_owned(), "registry.example/app:1".to_owned())].into(), ..Default::default() }
}

fn resolving_pod(image: &str) -> Value {
    let mut pod = pod(image, Value::Null);
    pod["metadata"]["annotations"] = json!({"alpha.image.policy.openshift.io/resolve-names": "*"});
    pod
}

#[test]
fn a_build_is_left_out_only_when_its_image_is_mapped() {
    let objects = [build("app", "base:1")];
    assert_refused(convert(&mapping("base:1"), &objects), "add app:latest=IMAGE to the image stream map");
    assert_refused(convert(&mapping("other/app:latest"), &objects), "BuildConfig app: spec.output.to");
    assert_refused(convert(&mapping("base:1"), &[build("app", "app")]), "add app:latest=IMAGE");
    for key in ["app:latest", "team/app:latest"] {
        let adapted = convert(&mapping(key), &objects).unwrap();
        assert!(adapted.objects.is_empty());
        assert!(adapted.notes[0].contains("left out, because the image stream map gives registry.example/app:1"));
    }
}

#[test]
fn pods_run_the_mapped_image_and_not_the_one_that_the_build_would_replace() {
    let tags = json!([{"name": "latest", "from": {"kind": "DockerImage", "name": "placeholder"}}]);
    let stream = object("image.openshift.io/v1", "ImageStream", "app", json!({"tags": tags}));
    for (pod, expected) in [
        (resolving_pod("app"), "registry.example/app:1"),
        (
            pod("image-registry.openshift-image-registry.svc:5000/team/app:latest", Value::Null),
            "registry.example/app:1",
        ),
        // On OpenShift too, this is a public image.
        (pod("app", Value::Null), "app"),
    ] {
        let adapted = convert(&mapping("app:latest"), &[stream.clone(), build("app", "base:1"), pod]).unwrap();
        assert_eq!(only(&adapted, "Pod")["spec"]["containers"][0]["image"], expected);
    }
}

#[test]
fn a_step_of_a_chain_needs_an_image_only_if_a_pod_runs_it() {
    let objects = [build("artifacts", "base:1"), build("app", "artifacts:latest"), resolving_pod("artifacts")];
    assert_eq!(convert(&mapping("app:latest"), &objects[..2]).unwrap().notes.len(), 2);
    assert_refused(convert(&mapping("app:latest"), &objects), "no image is known for team/artifacts:latest");
}
