"""What needs a node: starting the manual's application, moving a volume's data, and `watch`."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from .cluster import run_on_node, wait_until
from .programs import DAVIT, ROOT, Case, print_heading, print_row, shell

REGISTRY = "localhost:5000"
# The reader mounts the volume read-only, so that davit need not stop it.
WITH_A_VOLUME = """services:
  box: {image: "busybox:local", pull_policy: never, command: sleep inf, init: true, volumes: ["data:/data:ro"]}
  tar: {image: "busybox:local", pull_policy: never, command: sleep inf, init: true, volumes: ["other:/data"]}
volumes: {data: {labels: {davit.size: 4Gi}}, other: {labels: {davit.size: 4Gi}}}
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
    report("The example `notes`, from nothing to ready", own, peer)


def volumes(folder: Path, runs: int) -> None:
    (folder / "files").mkdir(parents=True)
    (folder / "compose.yaml").write_text(WITH_A_VOLUME)
    for number in range(1024):
        (folder / f"files/{number}").write_bytes(os.urandom(1 << 20))
    shell("tar -cf in.tar -C files .; rm -r files; $DAVIT up -d", folder)
    kubectl = "kubectl -n volumes exec"
    works = {
        "`volumes import`, 1 GiB": (
            Case("", [DAVIT, "volumes", "import", "--replace", "data", "in.tar"]),
            bash("`kubectl exec … tar`", f"{kubectl} -i tar-0 -- sh -c 'rm -f /data/*; tar -xC /data; sync' <in.tar"),
        ),
        "`volumes export`, 1 GiB": (
            Case("", [DAVIT, "volumes", "export", "data", "-o", "out.tar"]),
            bash("`kubectl exec … tar`", f"{kubectl} tar-0 -- tar -cC /data . >out.tar; sync out.tar"),
        ),
    }
    for work, cases in works.items():
        for case in cases * runs:
            shell("rm -f out.tar; sync", folder)
            case.seconds.append(case.weigh(folder))
        report(work, *cases)
    shell("$DAVIT down -v --yes", folder)


def watch(folder: Path, runs: int) -> None:
    (folder / "src").mkdir(parents=True)
    (folder / "compose.yaml").write_text(WATCHED)
    page, log, seconds = folder / "src/index.html", folder / "log", []
    page.write_text("")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with log.open("w") as output, subprocess.Popen([DAVIT, "watch"], cwd=folder, stderr=output) as process:
        try:
            wait_until(lambda: "Watching" in log.read_text())
            address = shell("kubectl -n watch get pods -o jsonpath='{.items[0].status.podIP}'")
            for number in range(runs):
                time.sleep(1)
                saved = time.perf_counter()
                page.write_text(str(number))
                wait_until(lambda: opener.open(f"http://{address}/").read() == page.read_bytes(), 0.005)
                seconds.append(time.perf_counter() - saved)
        finally:
            process.terminate()
    print_row("`watch`, from save to pod", f"{statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s", "", "")


def measure(runs: int) -> None:
    run_on_node(__name__, runs, images=["busybox", "nginx", "postgres", "python", "redis"])


if __name__ == "__main__":
    os.environ |= {"DAVIT_REGISTRY": REGISTRY, "DAVIT_REGISTRY_MIRROR": f"http://{REGISTRY}"}
    print_heading("Work", "davit", "Peer", "Times faster")
    with tempfile.TemporaryDirectory(prefix="bench") as name:
        for part, most_runs in ((start, 5), (volumes, 3), (watch, 15)):
            part(Path(name) / part.__name__, min(int(sys.argv[1]), most_runs))
