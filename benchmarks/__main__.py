"""Print the tables of docs/performance.md: ``python -m benchmarks --data FOLDER``."""

import argparse
from pathlib import Path

from benchmarks import scale, throughput, waiting
from benchmarks.panels import CASES

PARTS = ("throughput", "waiting", "scale")


def main() -> None:
    """Measure the chosen parts, one after another."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real panels")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument(
        "--engines", nargs="+", choices=throughput.BASELINE, default=["gibbs", "pymc"]
    )
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    tables = {
        "throughput": throughput.rows(args.data, args.cases, args.engines, args.seed),
        "waiting": waiting.rows(args.data),
        "scale": scale.rows(args.data),
    }
    for part in args.only:
        for line in tables[part]:
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
