"""The operator's latency and memory."""

import json
import os
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from .cluster import Cluster, Connection, Json, wait_until, with_operator
from .programs import print_heading, print_row

Step = Callable[[int], object]

CORE = "/api/v1/namespaces/default"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
MAPS = "/apis/boos.mattmoor.io/v1alpha1/namespaces/default/mutablemaps"
# No webhook is called in this namespace, nor are its conditions tested.
SPARED = "kube-system"
WITHOUT = "the same without webhooks"
RATE = 1000
CONNECTIONS = 8
ORDINALS = {
    "davit.dev/pod_1-max": "containers_dict: {app: {env_literal: {ROLE: standby, SLOT: s$(ordinal)}}}",
    "spoditor.io/mount-volume": json.dumps(
        {
            "volumes": [{"name": "own", "secret": {"secretName": "own"}}],
            "containers": [{"name": "app", "volumeMounts": [{"name": "own", "mountPath": "/own"}]}],
        }
    ),
}


def mutable_map(name: str) -> Json:
    spec = {"MODE": "prod", "NAME": name}
    return {"apiVersion": "boos.mattmoor.io/v1alpha1", "kind": "MutableMap", "metadata": {"name": name}, "spec": spec}


def config_map(name: str, text: str) -> Json:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"TEXT": text}}


def pod_spec(maps: list[str]) -> Json:
    sources = [{"configMapRef": {"name": name}} for name in maps]
    return {"containers": [{"name": "app", "image": "app:1", "envFrom": sources}]}


def deployment(name: str, maps: list[str], namespace: str = "default") -> Json:
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(maps)}
    spec = {"replicas": 0, "paused": True, "selector": {"matchLabels": {"app": name}}, "template": template}
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def replica(name: str, annotations: Json, owner: Json) -> Json:
    labels = {"statefulset.kubernetes.io/pod-name": name}
    metadata = {"name": name, "labels": labels, "annotations": annotations, "ownerReferences": [owner]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec([])}


def stateful_set(api: Connection, namespace: str) -> Json:
    """Makes one, and gives the reference that its pods have to it."""
    workload = deployment("owner", [], namespace) | {"kind": "StatefulSet"}
    del workload["spec"]["paused"]
    uid = api.apply(f"/apis/apps/v1/namespaces/{namespace}/statefulsets", workload)["metadata"]["uid"]
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "owner", "uid": uid, "controller": True}


def stolen_seconds() -> float:
    """What the host of a virtual machine has taken from its processors."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def latency(title: str, cluster: Cluster, path: str, resource: Json, body: Json, seconds: int) -> None:
    """A request counts from when it was due, so a slow answer also shows in those behind it."""
    request = {"uid": "1", "namespace": "default", "operation": "CREATE", "resource": resource, "object": body}
    review, connections = json.dumps({"request": request}).encode(), [cluster.webhooks() for _ in range(CONNECTIONS)]
    if any("patch" not in json.loads(each.send("POST", path, review))["response"] for each in connections):
        raise RuntimeError(f"{path} changed nothing")
    start, stolen = time.perf_counter() + 0.1, stolen_seconds()

    def share(first: int) -> list[float]:
        taken = []
        for number in range(first, RATE * seconds, CONNECTIONS):
            due = start + number / RATE
            time.sleep(max(0, due - time.perf_counter()))
            connections[first].send("POST", path, review)
            taken.append((time.perf_counter() - due) * 1000)
        return taken

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        percentiles = statistics.quantiles(chain.from_iterable(pool.map(share, range(CONNECTIONS))), n=100)
    figures = f"median {percentiles[49]:.2f} ms, p99 {percentiles[98]:.2f} ms"
    print_row(f"{title}, {RATE:,} a second over TLS", f"{figures}; the host took {stolen_seconds() - stolen:.2f} s")


def compare(title: str, work: Step, baselines: dict[str, Step], rounds: int) -> None:
    steps = [work, *baselines.values()]
    taken: list[list[float]] = [[] for _ in steps]
    for number in range(rounds):
        for times, step in zip(taken, steps, strict=True):
            # The controllers' answer to one write would otherwise be counted in the next.
            time.sleep(0.03)
            start = time.perf_counter()
            step(number)
            times.append((time.perf_counter() - start) * 1000)
    own, *others = map(statistics.median, taken)
    ratios = (f"{own / other:.2f} times {name}" for name, other in zip(baselines, others, strict=True))
    print_row(title, f"{own:.1f} ms: {', '.join(ratios)}")


def seconds_on_pods(cluster: Cluster) -> dict[str, float]:
    metrics = cluster.api().send("GET", "/metrics").decode() + cluster.probe("/metrics")
    series = {
        "the API server's call and patch": 'webhook_admission_duration_seconds_sum{.*"ordinals-pod',
        "within that, davit": 'davit_admission_seconds_sum{hook="/ordinals/pod',
    }
    return {part: sum(map(float, re.findall(rf"{name}.* (\S+)", metrics))) for part, name in series.items()}


def measure_requests(cluster: Cluster, runs: int) -> None:
    api = cluster.api()
    api.apply(MAPS, mutable_map("settings"))
    wait_until(lambda: "status" in api.get(f"{MAPS}/settings"))
    wait_until(lambda: "00001" in json.dumps(api.apply(DEPLOYMENTS, deployment("pinned", ["settings"]))["spec"]))
    pinned = api.get(f"{DEPLOYMENTS}/pinned")
    # Without its mark, the answer has a patch.
    del pinned["metadata"]["annotations"]
    owner = stateful_set(api, "default")
    resource = {"group": "apps", "resource": "deployments"}
    latency("A pinned Deployment", cluster, "/pin", resource, pinned, runs)
    latency("A pod with two annotations", cluster, "/ordinals/pod", {}, replica("a-1", ORDINALS, owner), runs)

    def apply(namespace: str, name: str, maps: list[str]) -> Step:
        collection = DEPLOYMENTS.replace("default", namespace)
        return lambda number: api.apply(collection, deployment(name.format(number), maps, namespace))

    for title, name in (("Applying a new pinned Deployment", "{}"), ("Applying it again", "0")):
        baselines = {"a plain one": apply("default", f"b{name}", []), WITHOUT: apply(SPARED, f"a{name}", ["settings"])}
        compare(title, apply("default", f"a{name}", ["settings"]), baselines, runs * 10)

    def create(namespace: str, number: int, owner: Json) -> bytes:
        pod = json.dumps(replica(f"a-{number + 1}", ORDINALS, owner)).encode()
        return api.send("POST", f"/api/v1/namespaces/{namespace}/pods", pod)

    other, before = stateful_set(api, SPARED), seconds_on_pods(cluster)
    compare(
        "Creating such a pod",
        lambda n: create("default", n, owner),
        {WITHOUT: lambda n: create(SPARED, n, other)},
        runs * 10,
    )
    spent = (f"{part} {(now - before[part]) * 100 / runs:.2f} ms" for part, now in seconds_on_pods(cluster).items())
    print_row("Of that, on average", "; ".join(spent))


def measure_memory(cluster: Cluster) -> None:
    api, seconds = cluster.api(), []
    for batch in (range(500), range(500, 5000)):
        start = time.perf_counter()
        for number in batch:
            api.apply(MAPS, mutable_map(f"map{number}"))
        wait_until(lambda: "davit_tasks_pending 0\n" in cluster.probe("/metrics"))
        seconds.append((time.perf_counter() - start) * 1000 / len(batch))
    print_row(
        "Applying and snapshotting a map", f"{seconds[0]:.0f} ms each for 500, {seconds[1]:.0f} ms for 4,500 more"
    )
    # The server has closed the connection, which was idle during that wait.
    api = cluster.api()
    for number in range(1000):
        api.apply(DEPLOYMENTS, deployment(f"user{number}", [f"map{number * 5 + own}" for own in range(5)]))
    print_row("Peak memory with 5,000 maps and 1,000 Deployments", f"{cluster.operator_peak_mib():.1f} MiB")
    for number in range(3000):
        api.apply(f"{CORE}/configmaps", config_map(f"foreign{number}", "x" * 20_000))
    print_row("The same after 3,000 other ConfigMaps of 20 kB", f"{cluster.operator_peak_mib():.1f} MiB")
    cluster.stop_operator()
    cluster.start_operator()
    time.sleep(5)
    print_row("The same after a restart", f"{cluster.operator_peak_mib():.1f} MiB")


def measure(runs: int) -> None:
    print_heading("The operator", "Measured")
    with with_operator() as cluster:
        measure_requests(cluster, runs)
        measure_memory(cluster)
