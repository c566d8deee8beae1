"""What needs a node: starting and changing the manual's application, moving a volume's data, and `watch`."""

import io
import os
import re
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .cluster import wait_until, with_node
from .programs import DAVIT, ROOT, Case, print_heading, print_row, shell

REGISTRY = "localhost:5000"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# The reader mounts the volume read-only, so that davit need not stop it.
WITH_A_VOLUME = """services:
  box: {image: "busybox:local", pull_policy: never, command: sleep inf, init: true, volumes: ["data:/data:ro"]}
  tar: {image: "busybox:local", pull_policy: never, command: sleep inf, init: true, volumes: ["other:/data"]}
volumes: {data: {labels: {davit.size: 40Gi}}, other: {labels: {davit.size: 40Gi}}}
"""
WATCHED = """services:
  web:
    build: {dockerfile_inline: "FROM busybox:1.37.0-musl\\nCOPY src /src"}
    command: httpd -f -h /src
    develop: {watch: [{action: sync, path: src, target: /src}]}
"""


def bash(title: str, line: str) -> Case:
    return Case(title, ["bash", "-ec", line.replace("$DAVIT", f"'{DAVIT}'")])


def report(work: str, own: Case, peer: Case) -> None:
    figures = f"{own.median:.1f} s, {own.peak_mib:.0f} MiB", f"{peer.title}: {peer.median:.1f} s"
    print_row(work, *figures, f"{peer.median / own.median:.2f}")


def start(folder: Path, runs: int) -> None:
    shutil.copytree(ROOT / "examples/notes", folder)
    own, peer = Case("", [DAVIT, "up", "-d"]), bash("`docker compose up -d --wait`", "docker compose up -d --wait")
    # The first round pulls and builds the images.
    for _ in range(runs + 1):
        peer.seconds.append(peer.run(folder))
        shell("docker compose down -v -t 0", folder)
        own.seconds.append(own.weigh(folder))
        shell("$DAVIT down -v --yes; kubectl delete namespace start", folder)
    del own.seconds[0], peer.seconds[0]
    nodes = len(shell("kubectl get nodes -o name").split())
    report(f"The example `notes`, from nothing to ready, {nodes} node{'s' * (nodes > 1)}", own, peer)


def release(folder: Path, command: str, address: str, version: str) -> tuple[float, int]:
    """Changes one line. Gives the time until that serves, and how many requests have failed until then."""
    views, failed = folder / "app/notes/views.py", 0
    views.write_text(re.sub(r"text/[\w-]+", f"text/{version}", views.read_text()))

    def is_served() -> bool:
        nonlocal failed
        try:
            return bool(OPENER.open(f"http://{address}/", timeout=2).headers["Content-Type"] == f"text/{version}")
        except OSError:
            failed += 1
            return False

    begin = time.perf_counter()
    with ThreadPoolExecutor() as pool:
        done = pool.submit(shell, command, folder)
        wait_until(lambda: is_served() or (done.done() and done.exception() is not None), 0.1)
        seconds = time.perf_counter() - begin
        done.result()
    return seconds, failed


def change(folder: Path, runs: int) -> None:
    shutil.copytree(ROOT / "examples/notes", folder)
    shell("docker compose up -d --wait; $DAVIT up -d", folder)
    proxy = shell("kubectl -n change get pods -l app.kubernetes.io/name=proxy -o jsonpath='{.items[0].status.podIP}'")
    # Under Docker, nginx may be left with the address of the old container.
    compose = "docker compose up -d --build --wait; docker compose exec -T proxy nginx -s reload"
    sides = {"$DAVIT up -d": proxy, compose: "127.0.0.1:8080"}
    # Each change differs, so that neither side finds the other's build in the cache.
    rounds = [
        [release(folder, *side, f"v{run}-{number}") for number, side in enumerate(sides.items())] for run in range(runs)
    ]
    medians = [statistics.median(results[side][0] for results in rounds) for side in (0, 1)]
    own, peer = (f"{medians[side]:.1f} s, {sum(results[side][1] for results in rounds)} failed" for side in (0, 1))
    work = "A changed line of its code, until that serves"
    print_row(work, own, f"`docker compose up --build`: {peer}", f"{medians[1] / medians[0]:.2f}")
    shell("docker compose down -v -t 0; $DAVIT down -v --yes", folder)


def copies(folder: Path, runs: int, title: str, files: Iterable[bytes], before: Sequence[str] = ()) -> None:
    """`before` runs each program."""
    folder.mkdir()
    (folder / "compose.yaml").write_text(WITH_A_VOLUME)
    with tarfile.open(folder / "in.tar", "w") as archive:
        for number, content in enumerate(files):
            header = tarfile.TarInfo(str(number))
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    shell("$DAVIT up -d", folder)
    kubectl = f"kubectl -n {folder.name} exec"
    works = {
        "import": (
            Case("", [DAVIT, "volumes", "import", "--replace", "data", "in.tar"]),
            bash("`kubectl exec … tar`", f"{kubectl} -i tar-0 -- sh -c 'rm -f /data/*; tar -xC /data; sync' <in.tar"),
        ),
        "export": (
            Case("", [DAVIT, "volumes", "export", "data", "-o", "out.tar"]),
            bash("`kubectl exec … tar`", f"{kubectl} tar-0 -- tar -cC /data . >out.tar; sync out.tar"),
        ),
    }
    for work, cases in works.items():
        for case in cases * runs:
            shell("rm -f out.tar; sync", folder)
            case.seconds.append(case.weigh(folder, before))
        report(f"`volumes {work}`, {title}", *cases)
        (folder / "in.tar").unlink(missing_ok=True)
    shell("rm out.tar; $DAVIT down -v --yes", folder)


def volumes(folder: Path, runs: int, gibibytes: int = 1) -> None:
    copies(folder, runs, f"{gibibytes} GiB", (os.urandom(1 << 20) for _ in range(gibibytes << 10)))


def tenfold(folder: Path, runs: int) -> None:
    volumes(folder, runs, 10)


def slow(folder: Path, runs: int) -> None:
    rows = (
        "".join(f"{n},user{n % 977}@example.com,{n * n % 10007},paid\n" for n in range(k, k + 40000))
        for k in range(100)
    )
    link = ["env", f"PYTHONPATH={ROOT / 'tools'}", sys.executable, "-m", "benchmark.distance"]
    copies(folder, runs, "100 MiB of CSV at 32 Mbit/s", (text.encode()[: 1 << 20] for text in rows), link)


def watch(folder: Path, runs: int) -> None:
    (folder / "src").mkdir(parents=True)
    (folder / "compose.yaml").write_text(WATCHED)
    page, log, seconds = folder / "src/index.html", folder / "log", []
    page.write_text("")
    with log.open("w") as output, subprocess.Popen([DAVIT, "watch"], cwd=folder, stderr=output) as process:
        try:
            wait_until(lambda: "Watching" in log.read_text())
            address = shell("kubectl -n watch get pods -o jsonpath='{.items[0].status.podIP}'")
            for number in range(runs):
                time.sleep(1)
                saved = time.perf_counter()
                page.write_text(str(number))
                wait_until(lambda: OPENER.open(f"http://{address}/").read() == page.read_bytes(), 0.005)
                seconds.append(time.perf_counter() - saved)
        finally:
            process.terminate()
    print_row("`watch`, from save to pod", f"{statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s", "", "")


def measure(runs: int) -> None:
    print_heading("Work", "davit", "Peer", "Times faster")
    for cluster in with_node(["busybox", "nginx", "postgres", "python", "redis"]):
        for part in ("start", "change", "volumes", "slow", "watch"):
            cluster.run_module(__name__, runs, part)
        cluster.run("nodes")
        cluster.run_module(__name__, runs, "start")


def measure_tenfold(runs: int) -> None:
    print_heading("Work", "davit", "Peer", "Times faster")
    for cluster in with_node(["busybox"]):
        cluster.run_module(__name__, runs, "tenfold")


if __name__ == "__main__":
    os.environ |= {"DAVIT_REGISTRY": REGISTRY, "DAVIT_REGISTRY_MIRROR": f"http://{REGISTRY}"}
    parts: dict[str, tuple[Callable[[Path, int], None], int]] = {
        "start": (start, 5),
        "change": (change, 3),
        "volumes": (volumes, 3),
        "slow": (slow, 1),
        "tenfold": (tenfold, 1),
        "watch": (watch, 15),
    }
    part, most_runs = parts[sys.argv[2]]
    with tempfile.TemporaryDirectory(prefix="bench") as name:
        part(Path(name) / part.__name__, min(int(sys.argv[1]), most_runs))
