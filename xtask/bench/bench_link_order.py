"""Writes the list of functions that the servers run, in the order in which an installation comes to need them."""

import bisect
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import bench_controller
import bench_registry
from bench_osb import Osb, new_path, own_configuration, serving
from bench_tools import Process, own_etcd

ORDER = Path(__file__).parents[2] / "broker-bin/link-order.txt"
HEADING = "# Written by `cargo xtask link-order`. Each line is the start of a symbol. Only memory use depends on it."
TRACED = "valgrind --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file=calls chandler"
LONGEST_LINE = 100
# Enough for a registry to list them in pages.
BUNDLES = 150
# Long enough for each periodic task to have run.
IDLE_SECONDS = 8


def without_hashes(symbols: Iterable[str]) -> set[str]:
    """A hash changes with each build."""
    return {re.sub(r"17h[0-9a-f]{16}E.*", "17h", symbol) for symbol in symbols}


def functions_run(process: Process) -> set[str]:
    """Ends the process."""
    process.child.terminate()
    process.child.wait()
    return without_hashes(re.findall(r"^fn=([\w$.]+)", Path("calls").read_text(), re.MULTILINE))


def shortest_start(name: str, others: list[str]) -> str:
    """That none of the sorted `others` has. The shorter it is, the more changes to the code leave it true."""
    place = bisect.bisect(others, name)
    shared = max(len(os.path.commonprefix([name, other])) for other in others[max(place - 1, 0) : place + 1])
    return name[: min(shared + 1, LONGEST_LINE)]


def lifecycle(osb: Osb) -> None:
    instance = new_path()
    binding = new_path(instance)
    osb.finish(osb.begin("PUT", instance, osb.order("team")), 0.2)
    osb.call("PUT", binding, osb.ids)
    for path in (instance, binding):
        osb.call("GET", path)
    osb.call("DELETE", f"{binding}?{osb.query()}")
    osb.finish(osb.begin("DELETE", instance), 0.2)


def broker(store: str, is_used: bool) -> set[str]:
    config = own_configuration(store, bench_registry.SOURCES, Path(str(time.monotonic_ns())).absolute())
    if store != "embedded":
        del config["dao"]["key_directory"]
    config["log"]["level"], config["broker"]["refresh_interval"] = "info", "5s"
    with own_etcd(), serving(config, BUNDLES, f"{TRACED} serve") as (process, osb, _):
        for probe in ("/healthz", "/readyz"):
            osb.send("GET", probe)
        if is_used:
            lifecycle(osb)
        time.sleep(IDLE_SECONDS)
        return functions_run(process)


def controller() -> set[str]:
    with bench_controller.running(TRACED) as (api, url, process):
        bench_controller.catalog(api, url)
        bench_controller.latencies(api, "traced")
        return functions_run(process)


def stages() -> Iterator[tuple[str, set[str]]]:
    yield "A broker starts", broker("etcd", is_used=False)
    yield "On the cluster store", broker("crd", is_used=False)
    yield "On the embedded store", broker("embedded", is_used=False)
    yield "It serves orders", broker("etcd", is_used=True)
    yield "The controller", controller()


def run() -> None:
    bench_registry.publish(BUNDLES)
    symbols = subprocess.check_output(["nm", "--defined-only", str(shutil.which("chandler"))], text=True)
    lines, unplaced = [HEADING], without_hashes(re.findall(r" [tT] (\S+)", symbols))
    for title, functions in stages():
        others = sorted(unplaced - functions)
        lines += ["", f"# {title}", *sorted({shortest_start(name, others) for name in functions & unplaced})]
        unplaced -= functions
    ORDER.write_text("\n".join(lines) + "\n")
