"""What ten times the input costs."""

from . import inputs
from .programs import DAVIT, Case, print_heading, print_row, run_in_turns

CONVERT = ["convert", "-o", "-", "-f"]
SUBJECTS = [
    ("services", inputs.services, 1000, CONVERT),
    ("variables of one service", inputs.variables, 5000, CONVERT),
    ("dependency edges", inputs.edges, 5000, CONVERT),
    ("volumes", inputs.volumes, 2000, CONVERT),
    ("maps", inputs.maps, 2000, [*CONVERT[:-1], "--freeze", "maps", "-f"]),
    ("bound files of one service", inputs.file_binds, 500, [*CONVERT[:-1], "--binds", "carry", "-f"]),
    ("override blocks of one service", inputs.overrides, 500, CONVERT),
    ("`mountFolder` configs of one service", inputs.folder_configs, 500, CONVERT),
    ("pairs of blocks", inputs.blocks, 1000, ["render", "--set", "tag=v1"]),
]


def measure(runs: int) -> None:
    print_heading("Input", "Ten times as many", "Times the time", "Times the memory")
    for title, make, count, arguments in SUBJECTS:
        few, many = (Case(title, [DAVIT, *arguments, name]) for name in ("few.yaml", "many.yaml"))
        files = {"few.yaml": make(count), "many.yaml": make(count * 10), "small.txt": "text"}
        run_in_turns([few, many], files, runs)
        cost = f"{many.median * 1000:,.0f} ms, {many.peak_mib:.0f} MiB"
        print_row(f"{count:,} {title}", cost, f"{many.median / few.median:.1f}", f"{many.peak_mib / few.peak_mib:.1f}")
