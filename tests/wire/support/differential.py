"""The path rule against a real router: whatever reaches a handler has paid that handler's buckets.

The app gets a list of "METHOD PATH". A handler answers with `X-Reached`: its place in that list, then each parameter
in hexadecimal, all joined by commas."""

import contextlib
import hashlib
import os
import random
from collections import defaultdict

from .case import Case
from .configs import BEHIND_PROXY, route, routes
from .spellings import PARAMETER, spell

SEED = int(os.environ.get("PATH_SEED", 1))
ROUTES_OF_ANY_APP = ["POST /login", "GET /api/me", "GET /api/items/new", "GET /api/items/{id}", "PUT /api/items/{id}",
                     "DELETE /api/items/{id}", "GET /api/items/{id}/parts/{part}", "GET /api/items/{id}/edit",
                     "POST /orders/{id}", "DELETE /orders/{id}", "PATCH /profile", "GET /files/{rest...}",
                     "GET /żółw/{name}", "GET /a+b;c", "GET /share/{token}"]


def _parameters(text):
    return [parameter[1] for parameter in PARAMETER.finditer(text)]


def _config(table):
    """Each route has a bucket of its own, and one more for each parameter."""
    buckets, listed = {}, []
    for number, text in enumerate(table):
        keys = {f"r{number}": "{ip}", **{f"r{number}-{name}": f"{{param.{name}}}" for name in _parameters(text)}}
        buckets |= {name: {"limit": "1000000/hour", "key": key} for name, key in keys.items()}
        listed.append(route(text, *keys))
    return {**routes(*listed, **buckets), **BEHIND_PROXY, "log": {"allow_sample": 1}}


def _owed(table, request, reached, client):
    """The (bucket, key) pairs of the handler that answered."""
    number, *values = reached.split(",")
    text = table[int(number)]
    if request.body and (post := "POST " + text.split()[1]) in table and post != text:
        return None  # a `_method` in the body is not seen where the path has a POST route
    owed = {(f"r{number}", client)}
    for name, value in zip(_parameters(text), map(bytes.fromhex, values), strict=True):
        if f"{{{name}...}}" in text:
            value = value.rstrip(b"/")  # values that differ only in these share a counter
        owed.add((f"r{number}-{name}", "sha-" + hashlib.sha256(value).hexdigest()[:24] if value else client))
    return owed


class DifferentialCase(Case):
    cases = None  # how many requests each test sends, unless PATH_CASES says

    def assert_handlers_are_paid(self, port, table):
        gateway = self.gateway(_config(table), upstream=f"http://127.0.0.1:{port}")
        count, chance = int(os.environ.get("PATH_CASES", self.cases)), random.Random(f"{SEED} {self._testMethodName}")
        handled = {}
        for number in range(count):
            request = spell(chance, *chance.choice(table).split())
            client = f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"  # ties log lines to their request
            with contextlib.closing(gateway.connect()) as wire:
                answer = wire.ask(request.target, request.method, [*request.headers, ("X-Forwarded-For", client),
                                                                   ("Accept", "application/json")], request.body)
            if answer["X-Reached"] and (owed := _owed(table, request, answer["X-Reached"], client)):
                handled[client] = request, answer["X-Reached"], owed

        gateway.reload()  # its event follows those of the requests
        self.assertEqual(gateway.named("log.dropped"), [])
        paid = defaultdict(set)
        for event in gateway.named("ratelimit.allow"):
            paid[event["client_ip"]].add((event["bucket"], event["key"]))
        misses = [f"{request} reached {reached} without paying {sorted(owed - paid[client])}"
                  for client, (request, reached, owed) in handled.items() if not owed <= paid[client]]
        summary = f"{len(handled)} of {count} requests reached a handler (PATH_SEED={SEED})"
        if "PATH_CASES" in os.environ:
            print(f"{self._testMethodName}: {summary}")
        self.assertFalse(len(misses), "\n".join([summary, *sorted(misses, key=len)[:20]]))
        self.assertGreater(len(handled), count / 6, summary)
