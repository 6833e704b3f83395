"""Chandler and a peer, on 200 bundles that run as pods."""

import json
import os
import random
import shutil
import statistics
import time
import uuid
from pathlib import Path

import bench_registry
from bench_osb import Osb, configuration, new_path, serving
from bench_tools import Json, Process, at_once, cluster, namespace, own_etcd, quietly, report, timed, until, write

BUNDLES = 200
BURST = 50
BURSTS = 10
SINGLES = 10


def bare_pods(count: int) -> None:
    """The same containers with their rights already granted, until their phase is Succeeded."""
    api, batch, pods = cluster(), uuid.uuid4().hex[:8], "/api/v1/namespaces/bare/pods"

    def create(name: str) -> None:
        container = {
            "name": "apb",
            "image": f"{bench_registry.HOST}/bundles/probe",
            "imagePullPolicy": "IfNotPresent",
            "args": ["provision", "--extra-vars", json.dumps({"namespace": "bare"})],
            "env": [{"name": "POD_NAME", "value": name}, {"name": "POD_NAMESPACE", "value": "bare"}],
        }
        metadata = {"name": name, "labels": {"batch": batch}}
        api.call("POST", pods, {"metadata": metadata, "spec": {"restartPolicy": "Never", "containers": [container]}})

    waiting = {f"bare-{batch}-{number}" for number in range(count)}
    at_once(4, create, list(waiting))
    for pod in api.watch(f"{pods}?labelSelector=batch%3D{batch}&fieldSelector=status.phase%3DSucceeded"):
        waiting.discard(pod["metadata"]["name"])
        if not waiting:
            return


def settle() -> None:
    """Waits until the clean-up of what came before no longer takes the machine's time."""
    api = cluster()
    api.call("DELETE", "/api/v1/namespaces/bare/pods")
    phases = "/api/v1/namespaces?fieldSelector=status.phase%3DTerminating"
    time.sleep(2)
    until(lambda: not any(api.call("GET", path)["items"] for path in (phases, "/api/v1/namespaces/bare/pods")), 1)


def reads(osb: Osb) -> Json:
    instance = new_path()
    poll = osb.begin("PUT", instance, osb.order("team"))
    osb.finish(poll, 0.1)
    settle()
    binds = [timed(at_once, 50, lambda _: osb.call("PUT", new_path(instance), osb.ids), range(100)) for _ in range(3)]
    return {
        "catalog_per_s": osb.per_second("/osb/v2/catalog"),
        "last_operation_per_s": osb.per_second(poll),
        "fetch_per_s": osb.per_second(instance),
        "bind_100_s": statistics.median(binds),
    }


def begin(osb: Osb) -> str:
    return osb.begin("PUT", new_path(), osb.order("team"))


def singles(osb: Osb) -> Json:
    ours, bare = [], []
    for _ in range(SINGLES):
        # The kubelet looks at its containers once a second.
        time.sleep(random.random())
        ours.append(timed(lambda: osb.finish(begin(osb), 0.02)))
        time.sleep(random.random())
        bare.append(timed(bare_pods, 1))
    settle()
    return {"provision_s": statistics.mean(ours), "bare_pod_s": statistics.mean(bare)}


def bursts(process: Process, osb: Osb) -> Json:
    """The two kinds take turns, since one burst differs from the next by more than the kinds do."""
    rounds = []
    for _ in range(BURSTS):
        bare = timed(bare_pods, BURST)
        settle()
        cpu = process.cpu_seconds()
        ours = timed(lambda: osb.finish_all(at_once(BURST, begin, [osb] * BURST), 0.25))
        rounds.append({"burst_s": ours, "burst_bare_s": bare, "burst_cpu_s": process.cpu_seconds() - cpu})
        settle()
    means = {name: statistics.mean(figures[name] for figures in rounds) for name in rounds[0]}
    return means | {"burst_ratios": [round(figures["burst_s"] / figures["burst_bare_s"], 2) for figures in rounds]}


def measure(subject: str, command: str, store: str) -> None:
    config = configuration(store, bench_registry.SOURCES)
    config["broker"] |= {"bootstrap_on_startup": True, "recovery": True, "refresh_interval": "600s"}
    with own_etcd():
        with serving(config, BUNDLES, command) as (process, osb, cold):
            time.sleep(2)
            figures = {"cold_start_s": cold, "idle_mib": process.mib()}
            figures |= reads(osb) | {"healthz_per_s": osb.per_second("/healthz")}
            figures |= singles(osb) | bursts(process, osb) if store == "etcd" else {}
            figures["peak_mib"] = process.mib("VmHWM")
        with serving(config, BUNDLES, command) as (_, _, restart):
            report(subject, restart_s=restart, **figures)


def run(peer: str | None) -> None:
    # The lab's commands have a mount table of their own, so this folder stays private.
    quietly("mount", "-t", "tmpfs", "tmpfs", "/var/run/")
    for file in ("username", "password"):
        write(Path("/var/run/asb-auth", file), "admin")
    os.environ["HOME"] = os.getcwd()
    os.mkdir(".kube")
    shutil.copy(os.environ["KUBECONFIG"], ".kube/config")
    grant = ["create", "rolebinding", "bare", "--clusterrole=edit", "--serviceaccount=bare:default"]
    quietly("kubectl", "-n", namespace("bare"), *grant)
    bench_registry.publish(BUNDLES)
    report("registry", read_all_s=min(timed(bench_registry.read_all) for _ in range(3)))
    bare_pods(1)
    for store in os.environ.get("BENCH_STORES", "etcd embedded crd").split():
        measure(f"chandler {store}", "chandler serve", store)
    if peer:
        measure("peer etcd", peer, "etcd")
