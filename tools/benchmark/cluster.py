"""A throw-away API server with the operator beside it, and plain HTTPS connections to both."""

import base64
import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .programs import DAVIT, ROOT

Json = dict[str, Any]


class Connection:
    def __init__(self, port: int, authority: str, token: str = "") -> None:
        context = ssl.create_default_context(cadata=authority)
        self.https = http.client.HTTPSConnection("127.0.0.1", port, context=context)
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, method: str, path: str, body: bytes | None = None, kind: str = "application/json") -> bytes:
        self.https.request(method, path, body, self.headers | {"Content-Type": kind})
        response = self.https.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {answer[:500]!r}")
        return answer

    def get(self, path: str) -> Any:
        return json.loads(self.send("GET", path))

    def apply(self, collection: str, body: Json) -> Any:
        path = f"{collection}/{body['metadata']['name']}?fieldManager=bench"
        return json.loads(self.send("PATCH", path, json.dumps(body).encode(), "application/apply-patch+yaml"))


def wait_until(condition: Callable[[], bool], pause: float = 0.5) -> None:
    deadline = time.monotonic() + 900
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the cluster did not get there")
        time.sleep(pause)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@dataclass
class Cluster:
    state: Path
    port: int = field(default_factory=free_port)
    probe_port: int = field(default_factory=free_port)
    operator: subprocess.Popen[bytes] | None = None

    def run(self, *arguments: str) -> None:
        subprocess.run([ROOT / "tools/cluster", *arguments], env=self.variables(), check=True, capture_output=True)

    def variables(self) -> dict[str, str]:
        return os.environ | {"CLUSTER_STATE": str(self.state), "DAVIT": str(DAVIT)}

    def run_module(self, module: str, *arguments: object) -> None:
        """Runs it on the cluster's network, where kubectl, Docker and davit find this cluster and no other."""
        command = [str(ROOT / "tools/cluster"), "exec", sys.executable, "-m", module, *map(str, arguments)]
        subprocess.run(command, cwd=ROOT / "tools", env=self.variables(), check=True)

    def api(self) -> Connection:
        config = (self.state / "admin.conf").read_text()
        port, token = (re.findall(pattern, config)[0] for pattern in (r"127\.0\.0\.1:(\d+)", r'token: "?([^"}\s]+)'))
        authority = Path(re.findall(r'certificate-authority: "?([^",}\s]+)', config)[0]).read_text()
        return Connection(int(port), authority, token)

    def webhooks(self) -> Connection:
        secret = self.api().get("/api/v1/namespaces/davit-system/secrets/davit-operator-tls")
        return Connection(self.port, base64.b64decode(secret["data"]["ca.crt"]).decode())

    def probe(self, path: str) -> str:
        connection = http.client.HTTPConnection("127.0.0.1", self.probe_port)
        try:
            connection.request("GET", path)
            return connection.getresponse().read().decode()
        except ConnectionError:
            return ""

    def start_operator(self) -> None:
        addresses = ["--listen", f"127.0.0.1:{self.port}", "--metrics-listen", f"127.0.0.1:{self.probe_port}"]
        command = [str(DAVIT), "operator", "--kubeconfig", str(self.state / "admin.conf"), *addresses]
        as_installed = os.environ | {"MIMALLOC_PURGE_DELAY": "0"}
        self.operator = subprocess.Popen(command, stderr=subprocess.DEVNULL, env=as_installed)
        wait_until(lambda: self.probe("/readyz") == "ok\n" and "davit_leader 1" in self.probe("/metrics"))

    def stop_operator(self) -> None:
        if self.operator:
            self.operator.terminate()
            self.operator.wait()

    def operator_peak_mib(self) -> float:
        status = Path(f"/proc/{self.operator.pid if self.operator else 0}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


@contextmanager
def throw_away(*flags: str) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="bench") as folder:
        cluster = Cluster(Path(folder) / "cluster")
        try:
            cluster.run("up", *flags)
            yield cluster
        finally:
            cluster.stop_operator()
            cluster.run("down")


def with_node(images: list[str]) -> Iterator[Cluster]:
    """Gives one cluster, or none where the machine cannot run a node."""
    if subprocess.run([ROOT / "tools/cluster", "check-node"], check=False).returncode != 0:
        print("SKIPPED: this machine cannot run a node")
        return
    with throw_away("--node") as cluster:
        subprocess.run([ROOT / "tools/real-images", *images], env=cluster.variables(), check=True, capture_output=True)
        yield cluster


def run_on_node(module: str, runs: int, images: list[str]) -> None:
    for cluster in with_node(images):
        cluster.run_module(module, runs)


@contextmanager
def with_operator() -> Iterator[Cluster]:
    with throw_away() as cluster:
        install = f'"$DAVIT" install --webhook-url https://127.0.0.1:{cluster.port} | kubectl apply -f -'
        cluster.run("exec", "sh", "-c", f"{install} && kubectl wait --for condition=established crd --all")
        cluster.start_operator()
        yield cluster
