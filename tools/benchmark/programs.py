"""Times whole processes. They take turns, so that each ratio comes from one run on one machine."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
TOOLS = Path(os.environ.get("CLUSTER_TOOLS", CACHE / "test-cluster")) / "conda/bin"
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
DAVIT = TARGET / "bench/bin/davit"


@dataclass
class Case:
    title: str
    command: list[str | Path]
    removes: str | None = None
    # Words of the error, if the command is to fail.
    refusal: str | None = None
    seconds: list[float] = field(default_factory=list)
    peak_mib: float = 0

    def run(self, folder: Path, wrapper: Sequence[str] = ()) -> float:
        if self.removes:
            shutil.rmtree(folder / self.removes, ignore_errors=True)
        with tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            status = subprocess.call([*wrapper, *self.command], cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
            seconds = time.perf_counter() - start
            errors.seek(0)
            said = errors.read()
        if (status != 1 or self.refusal not in said) if self.refusal else status != 0:
            sys.exit(f"bench: {self.title} ended with status {status}\n{said[:2000]}")
        return seconds

    def weigh(self, folder: Path, wrapper: Sequence[str] = ()) -> float:
        """Through GNU time, since a direct child would count this process's memory as its own."""
        seconds = self.run(folder, [*wrapper, "time", "--quiet", "--format", "%M", "--output", "peak"])
        self.peak_mib = int((folder / "peak").read_text()) / 1024
        return seconds

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def run_in_turns(cases: list[Case], files: Mapping[str, str | Path], runs: int) -> None:
    """`files` are texts to write, and folders to copy."""
    with tempfile.TemporaryDirectory(prefix="bench") as name:
        for path, content in files.items():
            target = Path(name) / path
            target.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copytree(content, target)
            else:
                target.write_text(content)
        for case in cases:
            case.weigh(Path(name))
        for _ in range(runs):
            for case in cases:
                case.seconds.append(case.run(Path(name)))


def shell(line: str, folder: Path | None = None) -> str:
    """What it prints. `$DAVIT` is the binary."""
    variables = os.environ | {"DAVIT": str(DAVIT)}
    done = subprocess.run(["bash", "-ec", line], cwd=folder, env=variables, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"bench: `{line}` ended with status {done.returncode}\n{done.stderr[-2000:]}")
    return done.stdout


def print_heading(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
