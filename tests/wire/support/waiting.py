"""Waiting for conditions and for other threads."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

PATIENCE = 20  # seconds; only a failing test waits this long


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"no {what} within {PATIENCE} s")
        time.sleep(0.005)
    return value


def in_parallel(task, items):
    """Gives each item a thread of its own."""
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(task, items))


def tally(responses):
    return dict(Counter(response.status for response in responses))
