"""`template process` beside `oc`, and a Template as a service."""

import statistics
from pathlib import Path

from bench_osb import new_path, own_configuration, serving
from bench_tools import Json, cluster, own_etcd, quietly, report, timed, write

HEAD = """apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: probe}
parameters:
  - {name: NAME, generate: expression, from: "n[a-z]{12}"}
  - {name: REPLICAS, value: "2"}
objects:
"""
SECRET = """  - apiVersion: v1
    kind: Secret
    metadata:
      name: ${NAME}-NUMBER
    stringData: {password: "${NAME}"}
"""
DEPLOYMENT = """  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: ${NAME}-NUMBER
    spec:
      replicas: ${{REPLICAS}}
      selector:
        matchLabels: {app: "${NAME}"}
      template:
        metadata:
          labels: {app: "${NAME}"}
        spec:
          containers:
            - name: server
              image: registry.example/server:NUMBER
              env:
                - {name: PASSWORD, valueFrom: {secretKeyRef: {name: "${NAME}", key: password}}}
"""


def template(count: int, *kinds: str) -> str:
    return HEAD + "".join(kinds[number % len(kinds)].replace("NUMBER", str(number)) for number in range(count))


def processing() -> None:
    for count, rounds in ((6, 21), (5000, 5)):
        write(Path("template.yaml"), template(count, SECRET, DEPLOYMENT))
        for output in ("json", "yaml"):
            figures: Json = {}
            for command in (["chandler", "template", "process"], ["oc", "process", "--local"]):
                times = [timed(quietly, *command, "-f", "template.yaml", "-o", output) for _ in range(rounds)]
                figures[f"{command[0]}_s"] = statistics.median(times)
            report(f"process {count} objects to {output}", **figures)


def service() -> None:
    write(Path("templates/probe.yaml"), template(3, SECRET))
    source = {"type": "template_folder", "name": "bench", "path": "templates"}
    config = own_configuration("etcd", [source], Path.cwd())
    with own_etcd(), serving(config, 1) as (_, osb, _):
        order = osb.order("team")
        times = [timed(lambda: osb.finish(osb.begin("PUT", new_path(), order))) for _ in range(11)]
        report("template service", provision_s=statistics.median(times))


def refreshing() -> None:
    """200 templates of 200 objects each, which a refresh reads again."""
    api, text = cluster(), template(200, SECRET, DEPLOYMENT)
    for number in range(200):
        metadata = {"name": f"template-{number}", "labels": {"chandler.io/template": ""}}
        data = {"template.yaml": text.replace("name: probe", f"name: template-{number}")}
        api.call("POST", "/api/v1/namespaces/bench/configmaps", {"metadata": metadata, "data": data})
    config = own_configuration("etcd", [{"type": "template_configmap", "name": "bench"}], Path.cwd())
    with own_etcd(), serving(config, 200) as (_, osb, start):
        waits = [osb.longest_wait_ms(osb.refresh) for _ in range(5)]
        report("200 templates", cold_start_s=start, longest_wait_ms=statistics.median(waits))


def run() -> None:
    processing()
    service()
    refreshing()
