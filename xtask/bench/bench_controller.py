"""The controller, in front of a stand-in broker that costs almost nothing."""

import contextlib
import http.server
import json
import re
import statistics
import threading
import time
from collections.abc import Iterator

from bench_tools import Https, Json, Process, at_once, cluster, namespace, quietly, report, timed, until

API = "/apis/servicecatalog.k8s.io/v1beta1"
INSTANCES = f"{API}/namespaces/default/serviceinstances"
BINDINGS = f"{API}/namespaces/default/servicebindings"
ARGUMENTS = "controller --install --allow-broker-host 127.0.0.1"
IDLE_SECONDS = 30
HUGE = 10_000
finish_times: dict[str, float] = {}


def offering(index: int) -> Json:
    fields = {f"field{n}": {"type": "string", "title": f"Field {n}", "default": "value"} for n in range(8)}
    call = {"parameters": {"type": "object", "properties": fields}}
    schemas = {"service_instance": {"create": call, "update": call}, "service_binding": {"create": call}}
    plans = [{"id": f"s{index}-{name}", "name": name, "description": name, "schemas": schemas} for name in "ab"]
    return {"id": f"s{index}", "name": f"s{index}", "description": "A service", "bindable": True, "plans": plans}


class Broker(http.server.BaseHTTPRequestHandler):
    """Finishes a provision after the seconds in its parameters, and binds at once."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def answer(self, status: int, reply: Json) -> None:
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        if self.path.endswith("/v2/catalog"):
            count = {"small": 2, "huge": HUGE}.get(self.path.split("/")[1], 200)
            services = [offering(index) for index in range(count)]
            if count == HUGE:
                services = [it | {"plans": [it["plans"][0] | {"schemas": {}}]} for it in services]
            return self.answer(200, {"services": services})
        is_done = time.time() >= finish_times[self.path.split("/")[3]]
        return self.answer(200, {"state": "succeeded" if is_done else "in progress"})

    def do_PUT(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "service_bindings" in self.path:
            return self.answer(201, {"credentials": {"password": "secret"}})
        finish_times[re.split("[/?]", self.path)[3]] = time.time() + request["parameters"]["seconds"]
        return self.answer(202, {})

    def log_message(self, format: str, *args: object) -> None:
        pass


def create(api: Https, path: str, kind: str, name: str, spec: Json) -> Json:
    return api.call("POST", path, {"apiVersion": API[6:], "kind": kind, "metadata": {"name": name}, "spec": spec})


def ready(api: Https, path: str, name: str) -> float:
    """Returns the time at which a watch showed it."""
    states = (it.get("status", {}) for it in api.watch(f"{path}?fieldSelector=metadata.name={name}"))
    return next(time.time() for status in states if status.get("lastConditionState") == "Ready")


def order(api: Https, name: str, seconds: float) -> str:
    spec = {"clusterServiceClassName": "s0", "clusterServicePlanName": "s0-a", "parameters": {"seconds": seconds}}
    return str(create(api, INSTANCES, "ServiceInstance", name, spec)["spec"]["externalID"])


def latencies(api: Https, prefix: str) -> Json:
    lags, binds = [], []
    for index in range(10):
        name = f"{prefix}-{index}"
        instance_id = order(api, name, 0.5 + index * 0.037)
        lags.append(ready(api, INSTANCES, name) - finish_times[instance_id])
        started = time.time()
        create(api, BINDINGS, "ServiceBinding", name, {"instanceRef": {"name": name}})
        binds.append(ready(api, BINDINGS, name) - started)
    return {"ready_lag_s": statistics.median(lags), "worst_lag_s": max(lags), "bind_s": statistics.median(binds)}


def catalog(api: Https, url: str) -> Json:
    def create_directly(item: Json) -> None:
        """As the controller's field manager, so that admission is left out here too."""
        kind, item["metadata"] = item["kind"].lower(), {"name": f"direct-{item['metadata']['name']}"}
        api.call("POST", f"{API}/{kind}{'es' if kind.endswith('s') else 's'}?fieldManager=chandler-controller", item)

    started = time.time()
    create(api, f"{API}/clusterservicebrokers", "ClusterServiceBroker", "bench", {"url": url})
    listed = ready(api, f"{API}/clusterservicebrokers", "bench") - started
    items = [it for kind in ("classes", "plans") for it in api.call("GET", f"{API}/clusterservice{kind}")["items"]]
    return {"catalog_s": listed, "direct_s": timed(at_once, 8, create_directly, items)}


def writes(api: Https, resources: str) -> int:
    lines = api.send("GET", "/metrics")[1].decode().splitlines()
    wanted = rf'apiserver_request_total.*resource="({resources})".*verb="(P|DELETE|APPLY)'
    return sum(int(line.split()[-1]) for line in lines if re.match(wanted, line))


def idle(api: Https, controller: Process) -> Json:
    all_but_the_lease = r"\w*service[bcip]\w+|secrets|events"
    time.sleep(5)
    before, cpu = writes(api, all_but_the_lease), controller.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    used = 100 * (controller.cpu_seconds() - cpu) / IDLE_SECONDS
    return {"writes_before": before, "idle_writes": writes(api, all_but_the_lease) - before, "idle_cpu_percent": used}


def grow(api: Https, url: str) -> None:
    def register(name: str) -> None:
        brokers = f"{API}/namespaces/{namespace(name)}/servicebrokers"
        create(api, brokers, "ServiceBroker", "own", {"url": f"{url}/small"})
        ready(api, brokers, "own")

    def unready() -> list[Json]:
        return [it for it in api.call("GET", INSTANCES)["items"] if state(it) != "Ready"]

    report("500 namespaced brokers", all_ready_s=timed(at_once, 8, register, [f"team-{n}" for n in range(500)]))
    started = time.monotonic()
    at_once(8, lambda number: order(api, f"many-{number}", 0), range(5000))
    ready(api, INSTANCES, "many-4999")
    until(lambda: not unready(), 5)
    report("5,000 instances", all_ready_s=time.monotonic() - started)


def state(item: Json) -> object:
    return item.get("status", {}).get("lastConditionState")


@contextlib.contextmanager
def running(program: str = "chandler") -> Iterator[tuple[Https, str, Process]]:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Broker)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with Process(f"{program} {ARGUMENTS}") as controller:
        until(lambda: controller.log.exists() and '"ready"' in controller.log.read_text(), 0.1)
        yield cluster(), f"http://127.0.0.1:{server.server_port}", controller


def huge_catalog() -> None:
    """Fails unless every entry is written, and none again by a relist."""
    brokers, entries = f"{API}/clusterservicebrokers", "clusterservice(classes|plans)"
    with running() as (api, url, controller):

        def relist() -> None:
            quietly("kubectl", "patch", "clusterservicebroker/huge", "--type=merge", '-p={"spec":{"relistRequests":1}}')
            until(lambda: api.call("GET", f"{brokers}/huge")["status"]["reconciledGeneration"] == 2, 0.1)

        create(api, brokers, "ClusterServiceBroker", "huge", {"url": f"{url}/huge"})
        listed, first = timed(ready, api, brokers, "huge"), writes(api, entries)
        relisted, again = timed(relist), writes(api, entries) - first
        report("huge", catalog_s=listed, writes=first, relist_s=relisted, relist_writes=again, mib=controller.mib())
        assert first >= 2 * HUGE and again == 0


def run() -> None:
    with running() as (api, url, controller):
        figures = {"idle_mib": controller.mib()} | catalog(api, url) | latencies(api, "first")
        report("small", mib=controller.mib(), marketplace_s=timed(quietly, "chandler", "marketplace"), **figures)
        grow(api, url)
        figures = idle(api, controller) | latencies(api, "last") | {"peak_mib": controller.mib("VmHWM")}
        figures["describe_s"] = timed(quietly, "chandler", "describe", "instance", "many-7")
        report("large", mib=controller.mib(), get_s=timed(quietly, "chandler", "get", "instances"), **figures)
