"""Random request sequences get the same statuses and rate headers from live Laravel and from the gateway.

LARAVEL_SEEDS=40 plays more sequences than the default.
"""

import os
import random
import re

from support import BEHIND_PROXY, Case, bearer, forwarded_for
from support.laravel import Laravel, specification

SEEDS = int(os.environ.get("LARAVEL_SEEDS", 8))
STEPS = 120
TOKENS = ["1|first-secret", "2|second-secret"]
LEFT_OUT = re.compile(
    r"named/(multi|per-second|after)"  # Debian's Laravel 8 lacks these or differs; the recordings cover them
    r"|named/(custom|cat)"  # its own answers, and a collision of Laravel's keys that the gateway avoids
    r"|inline/(zero|tiny|typo|named-with-arg|guest-user)")  # errors at start, or no user source


def translate(spec):
    """Returns the routes that can be compared, and the gateway's config for them."""
    listed = [route for route in spec["routes"] if not LEFT_OUT.search(route["path"])]
    used = {name.removeprefix("throttle:") for route in listed for name in route["middleware"]}
    buckets = {name: bucket_of(limits) for name, limits in spec["buckets"].items() if name in used}
    entries = [{"match": f"{route['method']} {route['path']}",
                "middleware": [name.replace("share-headers", "public.share-headers") for name in route["middleware"]]}
               for route in listed]
    return listed, {**BEHIND_PROXY, "buckets": buckets, "groups": [{"name": "app", "routes": entries}]}


def bucket_of(limits):
    if not limits:
        return {"limit": "unlimited"}
    [limit] = limits
    return {"limit": f"{limit['max']}/{limit['window_s']}s",
            "key": [key.replace("{token_id}", "{token}").replace("{param:", "{param.") for key in limit["key"]]}


def respell(path, chance):
    at = chance.choice([index for index, letter in enumerate(path) if letter.isalpha()])
    escaped = f"{path[:at]}%{ord(path[at]):02X}{path[at + 1:]}"
    return chance.choice([path, path, path + "/", "/index.php" + path, escaped])


def sequence(seed, listed):
    """Yields (seconds, peer, target, method, headers). Few routes and clients, so that they run into limits."""
    chance, seconds = random.Random(seed), 0
    inline = [route for route in listed if "/inline/" in route["path"]]
    chosen = chance.sample(listed, 4) + chance.sample(inline, 2)
    for _ in range(STEPS):
        seconds += chance.choices([0, 0.25, 1, 9.5, 30, 59, 60, 600], [70, 12, 8, 4, 2, 1, 1, 1])[0]
        route = chance.choice(chosen)
        status = chance.choice([200, 200, 200, 404, 500])
        headers = {"X-Answer": status, "Host": chance.choice(["a.test", "b.test"]),
                   **chance.choice([{}, *map(bearer, TOKENS)]),
                   **chance.choice([{}, forwarded_for("192.0.2.1"), forwarded_for("192.0.2.9, 192.0.2.1")])}
        if "Authorization" in headers:
            status = headers["X-Answer"] = 200  # the app accepts these tokens
        path = respell(route["path"].replace("{token}", chance.choice(["abc", "xyz"])), chance)
        method = chance.choice(["GET", "GET", "HEAD"]) if route["method"] == "GET" else route["method"]
        yield seconds, chance.choice(["127.0.0.1", "127.0.0.2"]), f"{path}?status={status}", method, headers


def outcome(answer):
    # Laravel 8 lets Remaining go below 0; later versions do not.
    return answer.status, {name: max(0, int(value)) for name, value in answer.rate_headers.items()}


class Differential(Case):
    def test_random_sequences(self):
        laravel, (listed, config) = self.closing(Laravel(trusted="127.0.0.1")), translate(specification())
        statuses = set()
        for seed in range(SEEDS):
            gateway = self.gateway(config, clock=True)
            for number, (seconds, peer, *request) in enumerate(sequence(seed, listed)):
                gateway.clock.set(seconds)
                expected = laravel.ask(*request, peer=peer, seconds=seconds, run=seed)
                self.assertEqual(outcome(gateway.ask(*request, peer=peer)), outcome(expected),
                                 f"seed {seed}, step {number}, at {seconds} s from {peer}: {request}")
                statuses.add(expected.status)
            gateway.close()
        self.assertEqual(statuses, {200, 404, 429, 500})
