"""What goes wrong around the gateway. Each generator takes a step, then yields the seconds until its next."""

import signal

from app import SoakApp
from support.jwks import SECRET
from support.redis import Redis


def config(redis_port, variant=0):
    """Variants differ in limits, routes and logging, so that a reload has something to replace."""
    algorithm = ["fixed_window", "sliding_window", "token_bucket"][variant % 3]
    return {
        "store": {"type": "redis", "url": f"redis://127.0.0.1:{redis_port}", "on_error": "local", "timeout": "300ms",
                  "max_keys": 1000},
        "log": {"access": variant % 4 == 1, "allow_sample": 0.01},
        "http": {"timeouts": dict.fromkeys(["header", "body", "idle", "connect", "response", "stream"], "2s")},
        "identity": {"jwt": {"secret": SECRET}},
        "buckets": {"api": {"limit": [f"{500 + variant}/s", "100000/min"], "algorithm": algorithm,
                            "key": ["u:{user}", "tok:{token}", "{ip}"]},
                    "tight": {"limit": "5/2s", "lockout": {"after": "2/min", "for": "2s"}},
                    "login": {"limit": "3/5s", "key": "{input.email}", "count_statuses": [401]}},
        "groups": [{"prefix": f"/{name}", "middleware": [f"throttle:{name}"]} for name in ("api", "tight", "login")]
        + [{"prefix": f"/unused{number}", "middleware": ["throttle:9,1"]} for number in range(variant)]}


def reloads(gateway, redis_port, random):
    while True:
        yield random.uniform(1, 5)
        is_valid = random.random() < 0.85
        draft = gateway.config_file.with_suffix(".draft")
        draft.write_text(gateway.config_text(config(redis_port, random.randrange(12))) if is_valid else "buckets: [")
        draft.replace(gateway.config_file)
        gateway.process.send_signal(signal.SIGHUP)


def flapping_app(port, random):
    while True:
        app = SoakApp(("127.0.0.1", port))
        try:
            yield random.uniform(6, 14)
        finally:
            app.close()
        yield random.uniform(0.1, 1.5)


def flapping_redis(port, folder, random):
    while True:
        redis = Redis(port, folder)
        try:
            yield random.uniform(3, 8)
            redis.freeze()
            yield random.uniform(0.2, 3)
            if random.random() < 0.7:  # otherwise it dies with calls unanswered
                redis.thaw()
                yield random.uniform(3, 8)
        finally:
            redis.close()
        yield random.uniform(0.1, 3)
