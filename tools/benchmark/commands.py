"""`convert` beside `docker-compose config`, which only loads, and `render` beside `helm template`."""

from pathlib import Path

from . import inputs
from .programs import DAVIT, ROOT, TOOLS, Case, print_heading, print_row, run_in_turns


def report(work: str, cases: list[Case]) -> None:
    for case in cases:
        ratio = f"{cases[0].median / case.median:.1f}" if case.command[0] == DAVIT else ""
        print_row(work, case.title, f"{case.median * 1000:,.1f} ms", ratio, f"{case.peak_mib:.0f} MiB")


def measure(runs: int) -> None:
    print_heading("Input", "Command", "Median", "Times faster", "Peak memory")
    for count in (10, 1000):
        cases = [
            Case("`docker-compose config`", [TOOLS / "docker-compose", "config"]),
            Case("`davit convert -o -`", [DAVIT, "convert", "-o", "-"]),
            Case("`davit convert`, new folder", [DAVIT, "convert"], removes="manifests"),
            Case("`davit convert`, nothing changed", [DAVIT, "convert"]),
            Case("`cp -R` of that folder", ["cp", "-R", "manifests", "copy"], removes="copy"),
        ]
        run_in_turns(cases, {"compose.yaml": inputs.services(count)}, runs)
        report(f"{count:,} services", cases)
    cases = [
        Case("`helm template`", [TOOLS / "helm", "template", "chart", "--set", "tag=v1"]),
        Case("`davit render`", [DAVIT, "render", "blocks.yaml", "--set", "tag=v1"]),
    ]
    files: dict[str, str | Path] = {
        "blocks.yaml": inputs.blocks(1000),
        "chart/Chart.yaml": "{apiVersion: v2, name: bench, version: 1.0.0, dependencies: [{name: davit}]}",
        "chart/charts/davit": ROOT / "charts/davit",
        "chart/templates/all.yaml": inputs.templates(1000),
    }
    run_in_turns(cases, files, min(runs, 5))
    report("1,000 two-level Deployments", cases)
