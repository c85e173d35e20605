#!/usr/bin/env python3
"""Measure how many requests a second PostgreSQL counts, on one hot key and on many, on loopback.

    bench/postgres.py --gateway build/release/throttlegate [--gateways 2] [--algorithm token_bucket]

Needs two CPUs, and the programs that `scripts/install-packages bench` installs. PostgreSQL has CPU 0 and its default
settings; the gateways, wrk and the upstream share CPU 1. Each gateway has one worker and 64 clients. A run in which a
request was not counted is an error.
"""

import argparse
import contextlib
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import GATEWAY, UPSTREAM, find, free_port, load, nginx_command, p99_ms_in, server, written, wrk_script

WORKLOADS = {"one hot key": 1, "10,000 keys": 10_000}
PROGRAMS = os.pathsep.join([*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)),
                            os.environ["PATH"], "/usr/sbin"])

# No client reaches it, and it refills so slowly that every charge of a token bucket has a debt to add to.
LIMIT = 20_000_000


def program(name: str) -> str:
    return shutil.which(name, path=PROGRAMS) or sys.exit(f"no {name}; run scripts/install-packages bench")


@contextlib.contextmanager
def postgres() -> Iterator[str]:
    """Yields the URL of an empty database."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        subprocess.run([program("initdb"), "-N", "-A", "trust", "-U", "bench", "--no-locale", "-D", folder],
                       cwd="/", user=user, stdout=subprocess.DEVNULL, check=True)
        port = free_port()
        url = f"postgres://bench@127.0.0.1:{port}/postgres"
        command = ["taskset", "-c", "0", program("postgres"), "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with subprocess.Popen(command, cwd="/", user=user, stderr=subprocess.DEVNULL) as process:
            try:
                while subprocess.run([program("pg_isready"), "-q", "-d", url]).returncode != 0:
                    if process.poll() is not None:
                        sys.exit("PostgreSQL did not start")
                    time.sleep(0.05)
                yield url
            finally:
                process.send_signal(signal.SIGQUIT)


def measure(args: argparse.Namespace, keys: int, folder: Path, upstream: int) -> tuple[float, float]:
    """Requests a second of all gateways, and the worst 99th percentile in milliseconds."""
    script = wrk_script(folder, keys)
    with contextlib.ExitStack() as running:
        store = f'{{type: postgres, url: "{running.enter_context(postgres())}", timeout: 2s, on_error: deny}}'
        ports = []
        for _ in range(args.gateways):
            ports.append(free_port())
            text = GATEWAY.format(port=ports[-1], upstream=upstream, store=store, limit=LIMIT)
            config = written(folder / f"{ports[-1]}.yaml", text.replace("/hour,", f"/day, algorithm: {args.algorithm},"))
            command = [args.gateway, "run", "--config", config, "--admin-listen", f"127.0.0.1:{free_port()}"]
            running.enter_context(server(command, 1, ports[-1]))
        with ThreadPoolExecutor(len(ports)) as pool:
            list(pool.map(lambda port: load(port, script, 1), ports))
            reports = list(pool.map(lambda port: load(port, script, args.seconds), ports))

    per_second = p99_ms = 0.0
    for report in reports:
        if "Socket errors" in report or "Non-2xx" in report:
            sys.exit(f"some requests were not counted:\n{report}")
        per_second += float(find(r"Requests/sec:\s+([\d.]+)", report)[1])
        p99_ms = max(p99_ms, p99_ms_in(report))
    return per_second, p99_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gateway", required=True, help="the throttlegate binary")
    parser.add_argument("--gateways", type=int, default=2, help="how many share the database")
    parser.add_argument("--algorithm", default="fixed_window",
                        choices=["fixed_window", "sliding_window", "token_bucket"])
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3, help="the median is shown")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder, upstream = Path(name), free_port()
        body = UPSTREAM.format(port=upstream, dir=folder, filler="x" * 200)
        with server(nginx_command(program("nginx"), folder, "upstream", body), 1, upstream):
            for workload, keys in WORKLOADS.items():
                runs = [measure(args, keys, folder, upstream) for _ in range(args.rounds)]
                per_second, p99_ms = map(statistics.median, zip(*runs))
                print(f"{workload:12} {per_second:8,.0f} requests/s   p99 {p99_ms:6.1f} ms", flush=True)


if __name__ == "__main__":
    main()
