"""`up` and `diff` beside kubectl, on an API server that stores pods and runs none."""

import os
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from . import inputs
from .cluster import throw_away, wait_until
from .distance import far_away
from .programs import DAVIT, Case, print_heading, print_row, shell

# The programs get an account of their own, so that the server counts their requests, and throttles them as any user's.
ACCOUNT = """
kubectl create serviceaccount bench
kubectl create clusterrolebinding bench --clusterrole cluster-admin --serviceaccount default:bench
kubectl create -f - <<END
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: bench}
spec:
  matchingPrecedence: 500
  priorityLevelConfiguration: {name: global-default}
  rules:
  - subjects: [{kind: ServiceAccount, serviceAccount: {namespace: default, name: bench}}]
    resourceRules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true}]
    nonResourceRules: [{verbs: ['*'], nonResourceURLs: ['*']}]
END
"""
WORKS = {
    "First `up --no-wait`": ("up --no-wait", "apply --server-side"),
    "Unchanged `up --no-wait`": ("up --no-wait", "apply --server-side"),
    "`diff`": ("diff --exit-code", "diff --server-side"),
}


def requests_so_far() -> int:
    counts = re.findall(r'dispatched_requests_total{flow_schema="bench".* (\d+)', shell("kubectl get --raw /metrics"))
    return sum(map(int, counts))


def await_quiet(namespace: str) -> None:
    """The controllers' answer to one run would otherwise be counted in the next."""
    version = f"kubectl get --raw /api/v1/namespaces/{namespace}/configmaps | grep -o 'resourceVersion[^,]*' | head -1"

    def is_quiet() -> bool:
        before = int(re.findall(r"\d+", shell(version))[0])
        time.sleep(1)
        return int(re.findall(r"\d+", shell(version))[0]) - before < 5

    wait_until(is_quiet)


def write_kubeconfig(path: Path, delay_ms: int) -> None:
    config = Path(os.environ["KUBECONFIG"]).read_text()
    token = shell("kubectl create token bench --duration 24h").strip()
    config = re.sub(r'(token: "?)[^"}\s]+', rf"\g<1>{token}", config)
    if delay_ms:
        port = re.findall(r"127\.0\.0\.1:(\d+)", config)[0]
        config = config.replace(f":{port}", f":{far_away(int(port), delay_ms / 1000)}")
    path.write_text(config)


def compare(folder: Path, services: int, delay_ms: int, runs: int) -> None:
    shell(ACCOUNT)
    write_kubeconfig(folder / "kubeconfig", delay_ms)
    (folder / "compose.yaml").write_text(inputs.services(services))
    shell("$DAVIT convert --auto --waits none -o - >all.yaml; kubectl --kubeconfig kubeconfig api-resources", folder)
    programs: dict[str, list[str | Path]] = {"davit": [DAVIT, "--no-lock"], "kubectl": ["kubectl", "-f", "all.yaml"]}
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    requests, peaks = {}, {}
    for run in range(runs):
        for position, (name, program) in enumerate(programs.items()):
            namespace = f"{name}-{run}"
            shell(f"kubectl create namespace {namespace}")
            for work, verbs in WORKS.items():
                flags = [*program[1:], "--kubeconfig", "kubeconfig", "-n", namespace]
                case, before = Case(work, [program[0], *verbs[position].split(), *flags]), requests_so_far()
                seconds[work, name].append(case.weigh(folder))
                requests[work, name], peaks[work, name] = requests_so_far() - before, case.peak_mib
                await_quiet(namespace)
    setting = f"{services:,} services" + (f", {delay_ms} ms away" if delay_ms else "")
    for work in WORKS:
        medians = {name: statistics.median(seconds[work, name]) for name in programs}
        cells = (f"{medians[n]:.2f} s, {requests[work, n]:,} requests, {peaks[work, n]:.0f} MiB" for n in programs)
        print_row(setting, work, *cells, f"{medians['kubectl'] / medians['davit']:.1f}")
    check_drift(folder)
    stored = shell("kubectl -n davit-0 get secrets -l davit.dev/revision -o jsonpath='{.items[*].data.*}'")
    print_row(setting, "Its revision", f"{len(stored) * 3 / 4 / 1024:.0f} KiB", "", "")


def check_drift(folder: Path) -> None:
    """A fast `up` that overlooks a change by hand would not count."""
    shell("kubectl -n davit-0 set env deploy/svc-1 BY_HAND=1; $DAVIT up --no-wait --no-lock -n davit-0", folder)
    if "BY_HAND" in shell("kubectl -n davit-0 get deploy/svc-1 -o jsonpath='{.spec}'"):
        sys.exit("bench: `up` has not undone a change by hand")


def measure(runs: int) -> None:
    print_heading("Input", "Work", "davit", "kubectl", "Times faster")
    for services, delay_ms, most_runs in ((100, 0, 5), (100, 50, 3), (1000, 0, 1)):
        with throw_away() as cluster:
            cluster.run_module(__name__, services, delay_ms, min(runs, most_runs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="bench") as name:
        compare(Path(name), *map(int, sys.argv[1:]))
