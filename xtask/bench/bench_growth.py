"""How costs change with the number of instances, and of bundles."""

import collections
import os
import random
import statistics
import time
from pathlib import Path

import bench_registry
from bench_osb import ADDRESS, Osb, local_probe, new_path, own_configuration, serving
from bench_tools import Json, Process, own_etcd, p99_ms, quietly, report, timed, until

LIFECYCLES = 100
SEEDED_BESIDE_BUNDLES = 1000


def command(*words: str) -> float:
    os.environ |= {"CHANDLER_PASSWORD": "admin", "XDG_STATE_HOME": os.getcwd()}
    place = ["--broker", f"https://{ADDRESS}", "--username", "admin", "--insecure-skip-tls-verify"]
    return timed(quietly, "chandler", *words, *place)


def page(osb: Osb, path: str) -> float:
    def load() -> None:
        assert osb.send("GET", path)[0].status == 200, path

    return 1000 * sorted(timed(load) for _ in range(5))[2]


def calls(osb: Osb, count: int) -> Json:
    """The median and the p99 of each call in milliseconds. That of an operation is the time to its 202."""
    times = collections.defaultdict(list)

    def operate(name: str, method: str, path: str, body: Json | None = None) -> None:
        started = time.monotonic()
        poll = osb.begin(method, path, body)
        times[name].append(time.monotonic() - started)
        osb.finish(poll)

    for _ in range(LIFECYCLES):
        instance, seeded = new_path(), f"/osb/v2/service_instances/seeded-{random.randrange(count)}"
        binding = new_path(seeded)
        operate("provision", "PUT", instance, osb.order("team"))
        operate("update", "PATCH", instance, osb.ids | {"parameters": {"message": "new"}})
        operate("deprovision", "DELETE", instance)
        for name, method, path, body in (
            ("fetch", "GET", seeded, None),
            ("poll", "GET", f"{seeded}/last_operation", None),
            ("fetch_binding", "GET", f"{seeded}/service_bindings/app", None),
            ("bind", "PUT", binding, osb.ids),
            ("unbind", "DELETE", f"{binding}?{osb.query()}", None),
            ("list", "GET", "/osb/v2/service_instances", None),
        ):
            times[name].append(timed(osb.call, method, path, body))
    return {f"{name}_ms": f"{1000 * statistics.median(each):.1f}; {p99_ms(each):.1f}" for name, each in times.items()}


def instances() -> None:
    for store in os.environ.get("BENCH_STORES", "embedded etcd crd").split():
        folder, seeded = Path(store).absolute(), 0
        config = own_configuration(store, local_probe(folder), folder)
        with own_etcd():
            for count in (1000, 10_000, 100_000)[: 2 if store == "crd" else 3]:
                quietly("seed", store, str(folder), str(seeded), str(count))
                seeded = count
                with serving(config, 1) as (process, osb, start):
                    figures = calls(osb, count) | {"start_s": start, "mib": process.mib()}
                    figures |= {"console_ms": page(osb, "/console/instances"), "get_s": command("get", "instances")}
                    report(f"{store} {count}", describe_s=command("describe", "instance", "seeded-7"), **figures)


def refresh(process: Process, osb: Osb) -> None:
    def loads() -> int:
        return process.log.read_text().count('"loaded"')

    before = loads()
    osb.call("POST", "/v2/bootstrap")
    until(lambda: loads() > before, 0.02)


def bundles() -> None:
    for count in (200, 2000, 10_000):
        bench_registry.publish(count)
        folder = Path(str(count)).absolute()
        config = own_configuration("etcd", bench_registry.SOURCES, folder)
        config["log"]["level"] = "info"
        with own_etcd():
            with serving(config, count) as (process, osb, cold):
                time.sleep(2)
                figures = {"cold_start_s": cold, "mib": process.mib()}
                figures["catalog_ms"] = p99_ms([timed(osb.send, "GET", "/osb/v2/catalog") for _ in range(100)])
                figures |= {"console_ms": page(osb, "/console"), "search_ms": page(osb, "/console?q=probe")}
                figures |= {"marketplace_s": command("marketplace"), "describe_s": command("get", "plans", "lab-probe")}
                cpu = process.cpu_seconds()
                figures |= {"refresh_s": timed(refresh, process, osb), "refresh_cpu_s": process.cpu_seconds() - cpu}
                figures["longest_wait_ms"] = osb.longest_wait_ms(osb.refresh)
                figures["peak_mib"] = process.mib("VmHWM")
            with serving(config, count) as (_, _, restart):
                report(f"{count} bundles", restart_s=restart, **figures)
            config["registry"] = local_probe(folder) + bench_registry.SOURCES
            quietly("seed", "etcd", str(folder), "0", str(SEEDED_BESIDE_BUNDLES))
            with serving(config, count + 1) as (_, osb, _):
                report(f"{count} bundles", **calls(osb, SEEDED_BESIDE_BUNDLES))
