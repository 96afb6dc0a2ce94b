#!/usr/bin/env python3
"""Measures cfn-inplace against its sandbox, and prints the table of docs/performance.md."""

import argparse
import os
import platform
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import commands
import fleets
import growth
import measures
from measures import Row
from sandbox import uneven

Measure = Callable[[str], list[Row]]

SEEDS = (100, 200, 300)
# A deployment draws only two times, so it takes more seeds to cover their range.
DEPLOY_SEEDS = (*SEEDS, 400, 500, 600)

GROUPS = (
    "timed",
    "deploy",
    "instances",
    "commands",
    "polling",
    "instant",
    "planning",
    "template",
    "growth",
    "stacks",
    "fleet",
)
# These time the processor, or are too short to absorb a wait for it, so they run alone. The others run side by side.
ALONE = ("instant", "planning", "template", "growth", "deploy")


def measures_by_group(with_recipe: bool) -> dict[str, list[Measure]]:
    return {
        "timed": [partial(measures.timed_run, times=uneven(seed), with_recipe=with_recipe) for seed in SEEDS],
        "deploy": [
            partial(measures.ordinary_deployment, times=uneven(seed), with_recipe=with_recipe) for seed in DEPLOY_SEEDS
        ],
        "instances": [partial(measures.many_instances, times=uneven(SEEDS[0]))],
        "commands": [commands.every_command],
        "polling": [measures.long_wait, measures.throttled_wait],
        "instant": [partial(measures.instant_run, with_recipe=with_recipe)],
        "planning": [measures.planning],
        "template": [measures.large_template],
        "growth": [growth.growing_inputs],
        "stacks": [measures.all_stacks],
        "fleet": [partial(fleets.whole_fleet, times=uneven(0)), partial(fleets.throttled_fleet, times=uneven(0))],
    }


def print_table(rows: list[Row]) -> None:
    print("| measure | target | cfn-inplace | met | usual recipe |\n|---|---|---|---|---|")
    for row in rows:
        print(f"| {row.measure} | {row.target} | {row.result} | {'yes' if row.met else '**no**'} | {row.recipe} |")


def machine() -> str:
    described = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    models = [line.partition(":")[2].strip() for line in described if line.startswith("model name")]
    return f"{platform.system()} on {os.cpu_count()} cores ({models[0] if models else platform.machine()})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Exits with 1 if a target is missed.")
    parser.add_argument("binary", help="a release build of cfn-inplace")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, help="the groups of rows to measure")
    parser.add_argument("--no-recipe", action="store_true", help="leave out the usual recipe, which needs the AWS CLI")
    args = parser.parse_args()
    binary = shutil.which(args.binary) or parser.error(f"{args.binary} is not a program")
    binary = os.path.abspath(binary)
    if not args.no_recipe and not shutil.which("aws"):
        parser.error("the AWS CLI is not on PATH; install it, or pass --no-recipe")

    groups = measures_by_group(with_recipe=not args.no_recipe)
    rows: dict[str, list[Row]] = {}
    for name in (name for name in ALONE if name in args.only):
        print(f"measuring {name}", file=sys.stderr)
        rows[name] = [row for measure in groups[name] for row in measure(binary)]
    with ThreadPoolExecutor(sum(map(len, groups.values()))) as pool:
        together = [name for name in args.only if name not in ALONE]
        started = {name: [pool.submit(measure, binary) for measure in groups[name]] for name in together}
        for name, futures in started.items():
            print(f"measuring {name}", file=sys.stderr)
            rows[name] = [row for future in futures for row in future.result()]

    table = [row for name in GROUPS for row in rows.get(name, [])]
    print_table(table)
    print(f"\nMeasured with {machine()}.")
    return 0 if all(row.met for row in table) else 1


if __name__ == "__main__":
    sys.exit(main())
