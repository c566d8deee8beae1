"""Times whole processes. They take turns, so that each ratio comes from one run on one machine."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
TOOLS = Path(os.environ.get("CLUSTER_TOOLS", CACHE / "test-cluster")) / "conda/bin"
DAVIT = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/davit"


@dataclass
class Case:
    title: str
    command: list[str | Path]
    removes: str | None = None
    seconds: list[float] = field(default_factory=list)
    peak_mib: float = 0

    def run(self, folder: Path) -> None:
        if self.removes:
            shutil.rmtree(folder / self.removes, ignore_errors=True)
        start = time.perf_counter()
        process = subprocess.Popen(self.command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        self.seconds.append(time.perf_counter() - start)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            sys.exit(f"bench: {self.title} failed with status {process.returncode}")
        self.peak_mib = max(self.peak_mib, usage.ru_maxrss / 1024)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def run_in_turns(cases: list[Case], files: dict[str, str | Path], runs: int) -> None:
    """`files` are texts to write, and folders to copy."""
    with tempfile.TemporaryDirectory(prefix="bench") as name:
        for path, content in files.items():
            target = Path(name) / path
            target.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copytree(content, target)
            else:
                target.write_text(content)
        for _ in range(runs):
            for case in cases:
                case.run(Path(name))


def print_heading(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
