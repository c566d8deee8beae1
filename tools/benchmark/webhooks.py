"""The operator's latency and memory."""

import json
import statistics
import time
from collections.abc import Callable

from .cluster import Cluster, Connection, Json, wait_until, with_operator
from .programs import print_heading, print_row

CORE = "/api/v1/namespaces/default"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
MAPS = "/apis/boos.mattmoor.io/v1alpha1/namespaces/default/mutablemaps"
# No webhook is called in this namespace, nor are its conditions tested.
SPARED = "kube-system"
RATE = 1000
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


def latency(title: str, webhooks: Connection, path: str, resource: Json, body: Json, seconds: int) -> None:
    """A request counts from when it was due, so a slow answer also shows in those behind it."""
    request = {"uid": "1", "namespace": "default", "operation": "CREATE", "resource": resource, "object": body}
    review = json.dumps({"request": request}).encode()
    if "patch" not in json.loads(webhooks.send("POST", path, review))["response"]:
        raise RuntimeError(f"{path} changed nothing")
    start, taken = time.perf_counter(), []
    for number in range(RATE * seconds):
        due = start + number / RATE
        time.sleep(max(0, due - time.perf_counter()))
        webhooks.send("POST", path, review)
        taken.append((time.perf_counter() - due) * 1000)
    percentiles = statistics.quantiles(taken, n=100)
    print_row(f"{title}, {RATE:,} a second over TLS", f"median {percentiles[49]:.2f} ms, p99 {percentiles[98]:.2f} ms")


def compare(title: str, work: Callable[[int], object], baseline: Callable[[int], object], rounds: int) -> None:
    taken: list[list[float]] = [[], []]
    for number in range(rounds):
        for times, step in zip(taken, (work, baseline), strict=True):
            # The controllers' answer to one write would otherwise be counted in the next.
            time.sleep(0.03)
            start = time.perf_counter()
            step(number)
            times.append((time.perf_counter() - start) * 1000)
    own, other = map(statistics.median, taken)
    print_row(title, f"{own:.1f} ms, {own / other:.2f} times as long as without webhooks")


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
    latency("A pinned Deployment", cluster.webhooks(), "/pin", resource, pinned, runs)
    latency(
        "A pod with two annotations", cluster.webhooks(), "/ordinals/pod", {}, replica("a-1", ORDINALS, owner), runs
    )

    spared = DEPLOYMENTS.replace("default", SPARED)

    def apply_both(title: str, name: str) -> None:
        compare(
            title,
            lambda number: api.apply(DEPLOYMENTS, deployment(name.format(number), ["settings"])),
            lambda number: api.apply(spared, deployment(name.format(number), ["settings"], SPARED)),
            runs * 10,
        )

    apply_both("Applying a new pinned Deployment", "a{}")
    apply_both("Applying it again", "a0")

    def create(namespace: str, number: int, owner: Json) -> bytes:
        pod = json.dumps(replica(f"a-{number + 1}", ORDINALS, owner)).encode()
        return api.send("POST", f"/api/v1/namespaces/{namespace}/pods", pod)

    other = stateful_set(api, SPARED)
    compare("Creating such a pod", lambda n: create("default", n, owner), lambda n: create(SPARED, n, other), runs * 10)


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
