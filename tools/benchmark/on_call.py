"""How soon `ps`, `ls` and `stats` answer for a project that runs, and how many requests they make."""

import sys
import tempfile
from pathlib import Path

from .cluster import run_on_node
from .deploying import ACCOUNT, requests_so_far, write_kubeconfig
from .programs import DAVIT, Case, print_heading, print_row, shell

BOX = '{image: "busybox:local", pull_policy: never, command: sleep inf, stop_grace_period: 1s}'
COMMANDS = ("ps", "ls", "stats --no-stream")


def ask(folder: Path, services: int, runs: int) -> None:
    (folder / "compose.yaml").write_text("services:\n" + "".join(f"  box-{n}: {BOX}\n" for n in range(services)))
    shell("$DAVIT up -d --no-lock", folder)
    if len(shell("$DAVIT stats --no-stream --no-lock --format json", folder).splitlines()) != services:
        sys.exit("bench: `stats` has left out a service")
    cases = [Case(line, [DAVIT, *line.split(), "--no-lock", "--kubeconfig", "kubeconfig"]) for line in COMMANDS]
    peer = Case("kubectl", ["kubectl", "get", "pods", "-n", folder.name, "--kubeconfig", "kubeconfig"])
    requests = {}
    for case in [*cases, peer] * runs:
        before = requests_so_far()
        case.seconds.append(case.run(folder))
        requests[case.title] = requests_so_far() - before
    cells = (f"{case.median:.2f} s, {requests[case.title]} requests" for case in cases)
    print_row(str(services), *cells, f"{peer.median:.2f} s")


def measure(runs: int) -> None:
    run_on_node(__name__, min(runs, 5), images=["busybox"])


if __name__ == "__main__":
    print_heading("Services", *(f"`{line}`" for line in COMMANDS), "`kubectl get pods`")
    with tempfile.TemporaryDirectory(prefix="bench") as name:
        project = Path(name) / "boxes"
        project.mkdir()
        shell(ACCOUNT)
        write_kubeconfig(project / "kubeconfig", 0)
        for count in (10, 100):
            ask(project, count, int(sys.argv[1]))
