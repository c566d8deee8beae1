"""Backups into S3, beside plain restic in a pod that already runs on the same volume."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from .cluster import run_on_node
from .programs import DAVIT, Case, print_heading, print_row, shell
from .running import REGISTRY, bash, report

PROJECT = """x-davit:
  backup:
    repository: ${REPOSITORY}
    environment: &login {RESTIC_PASSWORD: bench, AWS_ACCESS_KEY_ID: tester, AWS_SECRET_ACCESS_KEY: open-sesame}
x-box: &box {image: "busybox:local", pull_policy: never, command: sleep inf, init: true}
services:
"""
FILES = """  plain:
    {<<: *box, image: "restic/restic:0.18.1", pull_policy: missing, entrypoint: [], environment: *login,
     volumes: ["data:/data", "other:/other"]}
volumes: {data: {labels: {davit.size: 4Gi}}, other: {labels: {davit.size: 4Gi, davit.backup: "false"}}}
"""
DUMPED = """  source:
    <<: *box
    volumes: ["state:/state"]
    labels: {davit.backup.dump: "dd if=/dev/urandom bs=1M count=${MIB}", davit.backup.restore: "cat >/dev/null"}
volumes: {state: {labels: {davit.backup: dump}}}
"""


def start_s3() -> str:
    shell("kubectl run s3 --image chrislusf/seaweedfs:4; kubectl wait --for condition=ready --timeout 5m pod/s3")
    address = shell("kubectl get pod s3 -o jsonpath={.status.podIP}") + ":8333"
    shell(f"curl -s --noproxy '*' --retry 120 --retry-delay 1 --retry-connrefused {address}")
    return f"s3:http://{address}/bench"


def files(folder: Path, bucket: str, runs: int) -> None:
    folder.mkdir()
    (folder / "compose.yaml").write_text(PROJECT + FILES)
    in_pod = "kubectl -n files exec plain-0 -- sh -ec"

    def plain(title: str, line: str) -> Case:
        return bash(title, f'{in_pod} "export RESTIC_REPOSITORY=$REPOSITORY-plain; {line}"')

    works = {
        "First backup, 1 GiB": (
            Case("", [DAVIT, "backup", "create"]),
            plain("`restic init` and `backup`", "restic init; restic backup /data"),
        ),
        "Unchanged backup": (Case("", [DAVIT, "backup", "create"]), plain("`restic backup`", "restic backup /data")),
        "Restore": (
            Case("", [DAVIT, "backup", "restore", "--yes"]),
            plain("`restic restore --verify`", "restic restore latest --verify --target /other; sync"),
        ),
    }
    fill = "for n in $(seq 1024); do head -c 1048576 /dev/urandom >/data/$n; done"
    for run in range(runs):
        os.environ["REPOSITORY"] = f"{bucket}/files-{run}"
        shell(f"$DAVIT up -d; {in_pod} 'rm -rf /other/data; {fill}; sync'", folder)
        for case in (case for cases in works.values() for case in cases):
            case.seconds.append(case.weigh(folder))
    for work, cases in works.items():
        report(work, *cases)
    shell("$DAVIT down -v --yes", folder)


def dump_peak_mib() -> float:
    """Of the restic that reads the dump of `source`, or 0 while there is none."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            words = (process / "cmdline").read_bytes()
            if words.startswith(b"restic\0") and b"dump=source," in words:
                return int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]) / 1024
    return 0


def dump(folder: Path, bucket: str, mib: int) -> None:
    folder.mkdir()
    (folder / "compose.yaml").write_text(PROJECT + DUMPED)
    os.environ |= {"REPOSITORY": f"{bucket}/dump-{mib}", "MIB": str(mib)}
    shell("$DAVIT up -d", folder)
    peak, start = 0.0, time.perf_counter()
    with subprocess.Popen([DAVIT, "backup", "create"], cwd=folder, stderr=subprocess.DEVNULL) as backup:
        while backup.poll() is None:
            peak = max(peak, dump_peak_mib())
            time.sleep(0.2)
    if backup.returncode != 0 or not peak:
        sys.exit(f"bench: the backup of a dump ended with status {backup.returncode}, and restic took {peak} MiB")
    print_row(f"A dump of {mib:,} MiB", f"{time.perf_counter() - start:.1f} s; restic takes {peak:.0f} MiB", "", "")
    shell("$DAVIT down -v --yes", folder)


def measure(runs: int) -> None:
    run_on_node(__name__, runs, images=["busybox", "restic", "seaweedfs"])


if __name__ == "__main__":
    os.environ["DAVIT_REGISTRY_MIRROR"] = f"http://{REGISTRY}"
    print_heading("Work", "davit", "Peer", "Times faster")
    with tempfile.TemporaryDirectory(prefix="bench") as name:
        s3 = start_s3()
        files(Path(name) / "files", s3, min(int(sys.argv[1]), 3))
        for size in (400, 4000):
            dump(Path(name) / f"dump-{size}", s3, size)
