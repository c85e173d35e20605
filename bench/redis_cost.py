#!/usr/bin/env python3
"""Measure Redis's own CPU time for each counted request, on one server and on a Cluster of one shard, on loopback.

    bench/redis_cost.py --gateway build/release/throttlegate

Needs two CPUs, and the programs that `scripts/install-packages bench` installs. Redis has CPU 0; the gateway, wrk and
the upstream share CPU 1. The gateway has one worker and 64 clients, and each request pays one limit on one of 10,000
keys. A run in which a request was not counted is an error.
"""

import argparse
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import GATEWAY, UPSTREAM, find, free_port, load, measure_load, nginx_command, server, written, wrk_script

ALGORITHMS = ["fixed_window", "sliding_window", "token_bucket"]
KEYS = 10_000

# No client reaches it, and it refills so slowly that every charge of a token bucket has a debt to add to.
LIMIT = 10_000


def ask(port: int, command: str) -> str:
    return subprocess.run(["redis-cli", "-p", str(port), *command.split()],
                          capture_output=True, text=True, check=True).stdout


@contextlib.contextmanager
def redis(is_cluster: bool) -> Iterator[tuple[int, int]]:
    """Yields the process id and the port of an empty server."""
    port = free_port()
    options = ["--cluster-enabled", "yes", "--cluster-port", str(free_port())] if is_cluster else []
    with tempfile.TemporaryDirectory() as folder:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder, *options]
        with server(command, 0, port) as process:
            if is_cluster:
                ask(port, "cluster addslotsrange 0 16383")
                deadline = time.monotonic() + 10
                while "cluster_state:ok" not in ask(port, "cluster info"):
                    if time.monotonic() > deadline:
                        sys.exit("the Cluster did not start")
                    time.sleep(0.1)
            yield process.pid, port


def measure(args: argparse.Namespace, algorithm: str, is_cluster: bool, folder: Path,
            upstream: int) -> tuple[float, float]:
    """Redis's microseconds for a request, and the requests in each EVALSHA."""
    script, port = wrk_script(folder, KEYS), free_port()
    with redis(is_cluster) as (redis_pid, redis_port):
        store = f'{{type: redis, url: "redis://127.0.0.1:{redis_port}", timeout: 2s, on_error: deny}}'
        text = GATEWAY.format(port=port, upstream=upstream, store=store, limit=LIMIT)
        config = written(folder / "gateway.yaml", text.replace("/hour,", f"/day, algorithm: {algorithm},"))
        with server([args.gateway, "run", "--config", config, "--admin-listen", f"127.0.0.1:{free_port()}"], 1, port):
            load(port, script, 1)
            ask(redis_port, "config resetstat")
            run = measure_load(redis_pid, port, script, args.seconds)
            commands = int(find(r"cmdstat_evalsha:calls=(\d+)", ask(redis_port, "info commandstats"))[1])
    return 1e6 / run["per_cpu_second"], run["requests"] / commands


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gateway", required=True, help="the throttlegate binary")
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3, help="the median is shown")
    args = parser.parse_args()
    nginx = (shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
             or sys.exit("no nginx; run scripts/install-packages bench"))

    with tempfile.TemporaryDirectory() as name:
        folder, upstream = Path(name), free_port()
        body = UPSTREAM.format(port=upstream, dir=folder, filler="x" * 200)
        with server(nginx_command(nginx, folder, "upstream", body), 1, upstream):
            for layout, is_cluster in ("one server", False), ("Cluster", True):
                for algorithm in ALGORITHMS:
                    runs = [measure(args, algorithm, is_cluster, folder, upstream) for _ in range(args.rounds)]
                    microseconds, batch = (statistics.median(run[column] for run in runs) for column in (0, 1))
                    print(f"{layout:10} {algorithm:14} {microseconds:6.1f} µs a request   "
                          f"{1e6 / microseconds:8,.0f} requests fill a core-second   {batch:5.1f} in each EVALSHA",
                          flush=True)


if __name__ == "__main__":
    main()
