"""`python -m benchmarks [NAME...]` prints each figure with its target. Exits 1 on a miss."""

import subprocess
import sys
from importlib import import_module

NAMES = [
    "run",
    "guard",
    "trackers",
    "store",
    "service",
    "hook",
    "patterns",
    "diff",
    "allowlist",
    "growth",
    "frameworks",
    "scale",
    "learn",
    "detector",
    "authorize",
]


def report(name: str) -> bool:
    all_met, part = True, f"`{name}` "
    for work, figure, target in import_module(f"benchmarks.{name}").measure():
        relation, _, bound = target.partition(" ")
        met = not target or (figure <= float(bound) if relation == "<=" else figure >= float(bound))
        all_met &= met
        shown = f"{figure:.{2 if figure < 10 else 0}f}" + ("" if met else " MISSED")
        goal = f"{'≤' if relation == '<=' else '≥'} {bound} " if target else ""
        print(f"| {part}| {work[0].upper()}{work[1:]} | {shown} | {goal}|", flush=True)
        part = ""
    return all_met


def main(names: list[str]) -> int:
    if not set(names) <= set(NAMES):
        sys.exit(f"the benchmarks are {', '.join(NAMES)}")
    if len(names) == 1:
        return int(not report(names[0]))
    # A process each, so that what one leaves in memory cannot slow or swell the next.
    return max([subprocess.call([sys.executable, "-m", "benchmarks", name]) for name in names])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or NAMES))
