"""Regenerate the tables and figures of validation/results and the manual from fixed seeds."""

import argparse
import importlib
import re
from pathlib import Path

from validation.harness import Run

STUDIES = (
    "real",
    "effects",
    "formulas",
    "methods",
    "designs",
    "regressions",
    "tails",
    "flags",
    "families",
    "ranks",
    "live",
)
BENCHMARKS = ("peers", "leaderboards", "wide", "scale")
ROOT = Path(__file__).parent.parent


def markdown(table):
    lines = [table.columns, ["---"] * table.shape[1], *table.fillna("").to_numpy()]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def publish(name, table):
    """Put a table between its markers in the docs, so that no figure is ever copied by hand."""
    for page in (ROOT / "README.md", ROOT / "validation" / "results" / "README.md", *(ROOT / "docs").glob("*.md")):
        text = page.read_text("utf-8")
        pattern = rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
        page.write_text(re.sub(pattern, lambda _: f"\n{markdown(table)}\n", text, count=1, flags=re.DOTALL), "utf-8")


def main():
    parser = argparse.ArgumentParser(prog="python -m validation", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {STUDIES + BENCHMARKS}; by default every study")
    parser.add_argument("--quick", action="store_true", help="few runs and no peers; prints, and writes nothing")
    parser.add_argument("--n-jobs", type=int, default=1)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*STUDIES, *BENCHMARKS}:
        parser.error(f"no study is named {unknown.pop()}")
    run = Run(arguments.quick, arguments.n_jobs, None if arguments.quick else ROOT)
    for study in arguments.names or STUDIES:
        for name, table in importlib.import_module(f"validation.{study}").study(run).items():
            print(f"\n{name}\n{table.to_string(index=False)}", flush=True)
            if not arguments.quick:
                publish(name, table)


if __name__ == "__main__":
    main()
