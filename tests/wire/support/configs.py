"""Pieces of configuration, as the dictionaries that a Gateway writes out."""

from pathlib import Path

PROJECT = Path(__file__).resolve().parents[3]
FONOTEKA = PROJECT / "config/fonoteka.yaml"
BEHIND_PROXY = {"http": {"trusted_proxies": ["127.0.0.1"]}}


def limited(limit, *before, **bucket):
    """Every path pays one bucket, named b, after the middleware in `before`."""
    return {"buckets": {"b": {"limit": limit, **bucket}},
            "groups": [{"name": "all", "prefix": "/", "middleware": [*before, "throttle:b"]}]}


def timeouts(**durations):
    return {"http": {"timeouts": durations}}


def route(match, *throttles):
    return {"match": match, "middleware": [f"throttle:{throttle}" for throttle in throttles]}


def routes(*listed, **buckets):
    """One group of listed routes. A bucket is its mapping, or just its limit."""
    config = {"groups": [{"name": "app", "routes": list(listed)}]}
    if buckets:
        config["buckets"] = {name: b if isinstance(b, dict) else {"limit": b} for name, b in buckets.items()}
    return config
