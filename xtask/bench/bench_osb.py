"""Any broker, from outside."""

import contextlib
import functools
import json
import re
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench_tools import Https, Json, Process, encoded, timed, until, write

ADDRESS = "127.0.0.1:1338"
TENANT = str(uuid.UUID(int=1))


def spec(name: str) -> str:
    parameters = [
        {"name": "sleep", "title": "Seconds to sleep", "type": "int", "default": 0},
        {"name": "owner", "title": "Who to ask", "type": "string", "updatable": True},
        {"name": "message", "title": "Text to hand back", "type": "string", "updatable": True},
        {"name": "size", "title": "Size", "type": "enum", "enum": ["s", "m", "l"], "default": "s"},
        {"name": "password", "title": "Password", "type": "string", "display_type": "password"},
    ]
    plans = [
        {"name": plan, "description": f"The {plan} plan", "updates_to": [other], "parameters": parameters}
        for plan, other in (("dev", "prod"), ("prod", "dev"))
    ]
    about = {"name": name, "description": f"The bundle {name}", "tags": ["test"], "metadata": {"displayName": name}}
    return json.dumps({"version": "1.0", "bindable": True, "async": "optional", "plans": plans} | about)


def configuration(store: str, sources: list[Json], **more: Json) -> Json:
    """In the format that Chandler and the Automation Broker share."""
    return {
        "registry": sources,
        "dao": {"type": store, "etcd_host": "127.0.0.1", "etcd_port": 2379},
        "log": {"stdout": True, "level": "warning"},
        "openshift": {"namespace": "bench", "image_pull_policy": "IfNotPresent", "sandbox_role": "edit"},
        "broker": {"auto_escalate": True, "auth": [{"type": "basic", "enabled": True}]},
    } | more


def account(name: str) -> Json:
    for file in ("username", "password"):
        write(Path(name, file), name)
    return {"type": "basic", "name": name, "directory": str(Path(name).absolute())}


def own_configuration(store: str, sources: list[Json], folder: Path, *accounts: str) -> Json:
    """With Chandler's data and keys in `folder`."""
    config = configuration(store, sources)
    config["dao"] |= {"directory": str(folder / "data"), "key_directory": str(folder / "data/keys")}
    config["broker"]["auth"] = [account(name) for name in ("admin", *accounts)]
    return config


def local_probe(folder: Path) -> list[Json]:
    """A bundle that runs as a process, for the parts that measure the broker and not the node."""
    program = folder / "bundles/probe/run"
    write(program.with_name("apb.yml"), spec("probe"))
    pause = 'read -r pause <"$BUNDLE_INPUT/vars/sleep"\n[ "$pause" = 0 ] || sleep "$pause"'
    write(program, f'#!/bin/sh\n{pause}\necho secret >"$BUNDLE_OUTPUT/credentials/password"\n')
    program.chmod(0o755)
    return [{"type": "folder", "name": "bench", "path": str(folder / "bundles")}]


class Osb(Https):
    def __init__(self, name: str = "admin") -> None:
        user = json.dumps({"username": "admin", "uid": "admin", "groups": ["system:masters"]})
        identity = {"X-Broker-API-Originating-Identity": f"kubernetes {encoded(user)}", "X-Broker-API-Version": "2.14"}
        super().__init__(ADDRESS, identity | {"Authorization": f"Basic {encoded(f'{name}:{name}')}"})
        self.ids: Json = {}
        self.listed_at = 0.0

    def lists(self, count: int) -> bool:
        try:
            content = self.send("GET", "/osb/v2/catalog")[1]
        except OSError:
            return False
        self.listed_at, services = time.monotonic(), json.loads(content).get("services") or []
        if probe := next((service for service in services if service["name"].endswith("-probe")), None):
            self.ids = {"service_id": probe["id"], "plan_id": probe["plans"][0]["id"]}
        return len(services) >= count

    def query(self) -> str:
        return "&".join(f"{name}={value}" for name, value in self.ids.items())

    def order(self, namespace: str, **parameters: object) -> Json:
        place = {"organization_guid": TENANT, "space_guid": TENANT, "parameters": parameters}
        return self.ids | place | {"context": {"platform": "kubernetes", "namespace": namespace}}

    def begin(self, method: str, path: str, body: Json | None = None) -> str:
        """Returns where to poll."""
        reply = self.call(method, f"{path}?accepts_incomplete=true&{self.query()}", body)
        return f"{path}/last_operation?{self.query()}&operation={reply['operation']}"

    def finish(self, poll: str, pause: float = 0.005) -> None:
        self.finish_all([poll], pause)

    def finish_all(self, polls: list[str], pause: float) -> None:
        def has_ended(poll: str) -> bool:
            response, content = self.send("GET", poll)
            assert b'"failed"' not in content, content
            return response.status == 410 or b'"succeeded"' in content

        # Asked at once, the Automation Broker calls a new operation failed.
        time.sleep(pause)
        for poll in polls:
            until(functools.partial(has_ended, poll), pause)

    def refresh(self) -> None:
        """Waits up to 30 s for the sources to be read again, and then for the new catalog."""
        with contextlib.closing(self.connect()) as connection:
            connection.request("GET", "/osb/v2/catalog", None, self.headers | {"X-Chandler-Refresh": "true"})
            assert connection.getresponse().status == 200

    def longest_wait_ms(self, work: Callable[[], object]) -> float:
        """Of a call that does no work, made again and again beside `work`."""
        with ThreadPoolExecutor(1) as pool:
            working, longest = pool.submit(work), 0.0
            while not working.done():
                longest = max(longest, timed(self.send, "GET", "/healthz"))
                time.sleep(0.002)
            working.result()
        return 1000 * longest

    def per_second(self, path: str) -> float:
        headers = [word for name, value in self.headers.items() for word in ("-H", f"{name}: {value}")]
        load = ["wrk", "-t1", "-c16", "-d5s", "--timeout", "5s", *headers, f"https://{ADDRESS}{path}"]
        summary = subprocess.check_output(load, text=True)
        assert "Non-2xx" not in summary, summary
        return float(re.findall(r"Requests/sec:\s+(\S+)", summary)[0])


def new_path(below: str = "") -> str:
    return f"{below}/service_bindings/{uuid.uuid4()}" if below else f"/osb/v2/service_instances/{uuid.uuid4()}"


@contextlib.contextmanager
def serving(config: Json, services: int, command: str = "chandler serve") -> Iterator[tuple[Process, Osb, float]]:
    """Also gives the time from the start to a full catalog."""
    write(Path("config.yaml"), json.dumps(config))
    osb, started = Osb(), time.monotonic()
    with Process(f"{command} -c config.yaml") as process:
        until(lambda: process.child.poll() is not None or osb.lists(services))
        assert process.child.poll() is None, "the broker ended"
        yield process, osb, osb.listed_at - started
