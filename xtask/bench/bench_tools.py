"""Clients, clocks and processes, for every part."""

import base64
import contextlib
import http.client
import json
import math
import os
import re
import ssl
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

Json = dict[str, Any]
T = TypeVar("T")
R = TypeVar("R")
TLS = ssl._create_unverified_context()
PATIENCE = 900
# Servers close a connection that has long been idle.
KEEP_SECONDS = 20


def report(subject: str, **figures: object) -> None:
    rounded = {name: float(f"{value:.3g}") if isinstance(value, float) else value for name, value in figures.items()}
    print(subject, json.dumps(rounded), flush=True)


def timed(work: Callable[..., object], *arguments: object) -> float:
    started = time.monotonic()
    work(*arguments)
    return time.monotonic() - started


def p99_ms(seconds: list[float]) -> float:
    return 1000 * sorted(seconds)[math.ceil(len(seconds) * 0.99) - 1]


def at_once(width: int, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(width) as pool:
        return list(pool.map(work, items))


def until(holds: Callable[[], object], pause: float = 0.005) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)


def write(path: Path, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)


def quietly(*command: str) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


class Https:
    """Each thread keeps one connection."""

    def __init__(self, address: str, headers: dict[str, str]) -> None:
        self.address, self.local = address, threading.local()
        self.headers = headers | {"Content-Type": "application/json"}

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self.address, context=TLS, timeout=PATIENCE)

    def send(self, method: str, path: str, body: Json | None = None) -> tuple[http.client.HTTPResponse, bytes]:
        kept, used_at = getattr(self.local, "kept", (None, 0))
        connection = kept if kept and time.monotonic() - used_at < KEEP_SECONDS else self.connect()
        self.local.kept = (None, 0)
        connection.request(method, path, None if body is None else json.dumps(body).encode(), self.headers)
        response = connection.getresponse()
        content = response.read()
        self.local.kept = (connection, time.monotonic())
        return response, content

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        response, content = self.send(method, path, body)
        assert response.status < 300, (method, path, response.status, content[:300])
        return dict(json.loads(content))

    def watch(self, path: str) -> Iterator[Json]:
        with contextlib.closing(self.connect()) as connection:
            connection.request("GET", f"{path}&watch=1", None, self.headers)
            yield from (json.loads(line)["object"] for line in connection.getresponse())


def cluster() -> Https:
    kubeconfig = Path(os.environ["KUBECONFIG"]).read_text()
    server, token = (re.findall(pattern, kubeconfig)[0] for pattern in (r"server: https://(\S+)", r"token: (\S+)"))
    return Https(server, {"Authorization": f"Bearer {token}"})


def namespace(name: str) -> str:
    cluster().send("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    return name


class Process:
    """A program that logs to a file, and is killed at the end of a `with`."""

    def __init__(self, command: str) -> None:
        self.log = Path(f"{time.monotonic_ns()}.log").absolute()
        self.child = subprocess.Popen(f"exec {command} >{self.log} 2>&1", shell=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.child.kill()
        self.child.wait()
        if kind:
            print(self.log.read_text()[-2000:])

    def status(self, field: str) -> int:
        return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{self.child.pid}/status").read_text())[0])

    def mib(self, field: str = "RssAnon") -> float:
        """By default the memory that is not mapped from files, since the kernel can drop the rest at any time."""
        return self.status(field) / 1024

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.child.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(threads[11]) + int(threads[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def own_etcd() -> Iterator[None]:
    """Empty, and with the v2 keys that the Automation Broker uses."""
    urls = "--listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379"
    with Process(f"etcd --enable-v2 --data-dir etcd-{time.monotonic_ns()} {urls}"):
        health = ["etcdctl", "endpoint", "health"]
        until(lambda: subprocess.run(health, capture_output=True, check=False).returncode == 0, 0.1)
        yield
