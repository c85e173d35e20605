"""Measures `throttlegate replay` on a generated log: lines a second, CPU time and peak memory."""

import argparse
import gzip
import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
START = 1_798_189_200
WEEK = 7 * 86400
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36"
ROUTES = [
    ("GET", "/api/v1/fonoteka/albums/{}"),
    ("GET", "/_fonoteka/api/v1/public/link{}"),
    ("GET", "/_fonoteka/api/v1/invitations/{}"),
    ("POST", "/oauth/token"),
    ("GET", "/assets/{}.js"),
]


class Request(NamedTuple):
    second: int
    client: str
    method: str
    path: str


def requests(lines: int, clients: int) -> Iterator[Request]:
    """A week of traffic, a little out of order. Four in five requests pay a throttle, and one client floods."""
    chance = random.Random(1)
    for number in range(lines):
        client = 0 if number % 10_000 < 500 else chance.randrange(clients)
        method, path = chance.choice(ROUTES)
        yield Request(START + number * WEEK // lines + chance.randrange(3),
                      f"10.{client >> 16}.{client >> 8 & 255}.{client & 255}", method,
                      path.format(chance.randrange(5000)))


def combined(request: Request) -> str:
    when = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(request.second))
    return (f'{request.client} - - [{when}] "{request.method} {request.path} HTTP/1.1" 200 5120 '
            f'"https://app.example/library" "{AGENT}"\n')


def access_event(request: Request) -> str:
    when = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(request.second))
    return (f'{{"time":"{when}","level":"info","event":"access","client_ip":"{request.client}",'
            f'"method":"{request.method}","host":"app.example","path":"{request.path}","status":200,'
            '"duration_ms":12.5}\n')


def write_log(path: Path, to_line: Callable[[Request], str], lines: int, clients: int) -> Path:
    with path.open("w") as log:
        log.writelines(map(to_line, requests(lines, clients)))
    return path


def packed(log: Path) -> Path:
    path = log.with_suffix(".gz")
    with log.open("rb") as source, gzip.open(path, "wb", compresslevel=6) as target:
        shutil.copyfileobj(source, target)
    return path


def measure(name: str, binary: Path, log: Path, lines: int) -> None:
    command = [str(binary), "replay", "--config", str(ROOT / "config/fonoteka.yaml"), "--json", str(log)]
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - started
    if status != 0 or json.loads(output)["requests"] != lines:
        raise SystemExit(f"{name}: the replay did not read every line")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    print(f"| {name} | {seconds:.2f} s | {lines / seconds:,.0f} | {cpu_seconds:.2f} s | "
          f"{usage.ru_maxrss // 1024} MiB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "build/release/throttlegate")
    parser.add_argument("--lines", type=int, default=2_000_000)
    parser.add_argument("--clients", type=int, default=50_000)
    options = parser.parse_args()
    print("| Log | Wall time | Lines a second | CPU time | Peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        log = write_log(Path(folder, "access.log"), combined, options.lines, options.clients)
        measure("combined", options.binary, log, options.lines)
        measure("combined, gzip", options.binary, packed(log), options.lines)
        write_log(log, access_event, options.lines, options.clients)
        measure("the gateway's JSON", options.binary, log, options.lines)


if __name__ == "__main__":
    main()
