"""What one namespace's worst input costs another, and the operator's memory with large maps."""

import contextlib
import json
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from .cluster import Cluster, Json, wait_until, with_operator
from .programs import print_heading, print_row
from .webhooks import MAPS, deployment, mutable_map

SENDERS = 8
RATE = 100


def review(namespace: str, resource: str, body: Json) -> bytes:
    kind = {"group": "apps", "resource": resource}
    request = {"uid": "1", "namespace": namespace, "operation": "CREATE", "resource": kind, "object": body}
    return json.dumps({"request": request}).encode()


def stateful_set(annotations: dict[str, str]) -> bytes:
    workload = deployment("costly", [], "noisy") | {"kind": "StatefulSet"}
    workload["spec"]["replicas"] = 1000
    workload["spec"]["template"]["metadata"]["annotations"] = annotations
    return review("noisy", "statefulsets", workload)


def costly_requests() -> dict[str, bytes]:
    aliases = "a0: &a0 [x,x,x,x]\n" + "".join(f"a{n}: &a{n} [{','.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 5))
    variable = "containers_dict: {{app: {{env_literal: {{V{}: $(ordinal)}}}}}}"
    return {
        "YAML aliases": stateful_set({f"davit.dev/pod_{n}": aliases for n in range(100)}),
        "100 annotations for 1,000 pods": stateful_set(
            {f"davit.dev/pod_{n}-max": variable.format(n) for n in range(100)}
        ),
        "3 MB of annotations": stateful_set({f"davit.dev/pod_{n}": "a: " + "x" * 30_000 for n in range(100)}),
    }


def flood(cluster: Cluster, costly: bytes, end: float) -> list[float]:
    connection, taken = cluster.webhooks(), []
    while (start := time.monotonic()) < end:
        # That is the refusal of a namespace with too many requests in flight.
        with contextlib.suppress(RuntimeError):
            if json.loads(connection.send("POST", "/ordinals/statefulset", costly))["response"]["allowed"]:
                raise ValueError("a costly request got no refusal")
        taken.append((time.monotonic() - start) * 1000)
    return taken


def beside_a_flood(cluster: Cluster, title: str, costly: bytes, seconds: int) -> None:
    own = review("default", "deployments", deployment("app", ["settings"]))
    connection, taken, start = cluster.webhooks(), [], time.monotonic() + 2
    # Threads would make the timed requests wait for Python's interpreter lock.
    with ProcessPoolExecutor(SENDERS) as pool:
        target = replace(cluster, operator=None)
        floods = [pool.submit(flood, target, costly, start + seconds) for _ in range(SENDERS)]
        for due in (start + number / RATE for number in range(RATE * seconds)):
            time.sleep(max(0, due - time.monotonic()))
            if "patch" not in json.loads(connection.send("POST", "/pin", own))["response"]:
                raise RuntimeError("the other namespace's Deployment was not pinned")
            taken.append((time.monotonic() - due) * 1000)
        refusal = statistics.median(each for sender in floods for each in sender.result())
    other = f"the other namespace's p99 is {statistics.quantiles(taken, n=100)[98]:.1f} ms"
    print_row(f"{SENDERS} senders of {title}", f"refused in {refusal:.0f} ms; {other}")


def measure(runs: int) -> None:
    print_heading("A shared cluster", "Measured")
    with with_operator() as cluster:
        api = cluster.api()
        api.apply(MAPS, mutable_map("settings"))
        wait_until(lambda: "status" in api.get(f"{MAPS}/settings"))
        for title, costly in costly_requests().items():
            beside_a_flood(cluster, title, costly, runs)
        print_row("Peak memory so far", f"{cluster.operator_peak_mib():.0f} MiB")
        for number in range(200):
            api.apply(MAPS, mutable_map(f"large{number}") | {"spec": {"TEXT": f"{number:3}" * 300_000}})
        wait_until(lambda: "status" in api.get(f"{MAPS}/large199"))
        for title in ("The same after 200 maps of 0.9 MB", "Peak memory after a restart"):
            time.sleep(10)
            wait_until(lambda: "davit_tasks_pending 0\n" in cluster.probe("/metrics"))
            print_row(title, f"{cluster.operator_peak_mib():.0f} MiB")
            cluster.stop_operator()
            cluster.start_operator()
