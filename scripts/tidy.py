"""Runs clang-tidy on every C++ file of a configured build folder.

Its time goes on headers, so the sources of each CMake target are checked as one translation unit.
Names in anonymous namespaces must therefore be unique within a target.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A test's loop may allocate.
IN_TESTS = ["--checks=-performance-inefficient-string-concatenation,-performance-inefficient-vector-operation"]


@dataclass
class Unit:
    target: str
    flags: list[str]
    sources: list[Path] = field(default_factory=list)


def read_units(build: Path) -> list[Unit]:
    units: dict[str, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        output = words.index("-o")
        target = re.search(r"CMakeFiles/([^/]+)\.dir/", words[output + 1])
        if target and entry["file"].endswith(".cpp"):
            units.setdefault(target[1], Unit(target[1], words[1:output])).sources.append(Path(entry["file"]))
    return list(units.values())


def check(unit: Unit, build: Path) -> bool:
    combined = build / f"{unit.target}.all.cpp"
    combined.write_text("".join(f'#include "{source}"\n' for source in sorted(unit.sources)))
    started = time.monotonic()
    result = subprocess.run(
        ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", combined,
         *(IN_TESTS if unit.target.endswith("_test") else []), "--", *unit.flags, "-Wno-unknown-warning-option"], capture_output=True, text=True)
    passed = result.returncode == 0
    summary = f"{unit.target}: {'ok' if passed else 'FAILED'} ({time.monotonic() - started:.0f} s)"
    print(summary if passed else result.stdout + result.stderr + summary, flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder that holds compile_commands.json")
    parser.add_argument("targets", nargs="*", help="such as throttlegate_http or http_test; all by default")
    args = parser.parse_args()

    units = read_units(args.build)
    if unknown := set(args.targets) - {unit.target for unit in units}:
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    units = [unit for unit in units if unit.target in args.targets or not args.targets]
    # The largest first, so that no CPU idles at the end.
    units.sort(key=lambda unit: -sum(source.stat().st_size for source in unit.sources))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: check(unit, args.build), units))
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
