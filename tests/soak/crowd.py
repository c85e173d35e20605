"""The threads that visit the gateway."""

import contextlib
import threading
import traceback
from collections import Counter
from random import Random

from clients import VISITS, Visit
from support.tls import VERSIONS, client_context, secure

THREADS = 12


class Crowd:
    """Starts visits only while `may_visit` is set."""

    def __init__(self, gateway, tls_port):
        self._gateway, self._tls_port = gateway, tls_port
        self._contexts = [client_context(version) for version in VERSIONS]
        self.may_visit, self._stop, self._lock = threading.Event(), threading.Event(), threading.Lock()
        self.completed, self.statuses, self.errors = Counter(), Counter(), []
        self._threads = [threading.Thread(target=self._repeat, args=(Random(seed),)) for seed in range(THREADS)]
        for thread in self._threads:
            thread.start()

    def close(self):
        self._stop.set()
        self.may_visit.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, random):
        while self.may_visit.wait() and not self._stop.wait(0.01):
            try:
                random.choices([self._visit, self._drop_in_handshake, self._scrape], [30, 1, 1])[0](random)
            except TimeoutError:  # the gateway's deadlines are far shorter than a client's
                self.errors.append(traceback.format_exc())
            except (OSError, EOFError):
                pass  # refused or cut, as the faults intend
            except Exception:
                self.errors.append(traceback.format_exc())

    def _count(self, counter, items):
        with self._lock:
            counter.update(items)

    def _visit(self, random):
        action, over_tls = random.choice(VISITS), random.random() < 0.25
        peer = f"127.1.{random.randrange(20)}.{random.randrange(1, 250)}"
        wire = self._gateway.connect(peer, self._tls_port if over_tls else None)
        with contextlib.closing(wire):
            visit = Visit(secure(wire, random.choice(self._contexts)) if over_tls else wire, random)
            try:
                action(visit)
                self._count(self.completed, [action.__name__, *["tls"] * over_tls])
            finally:
                self._count(self.statuses, visit.statuses)
                random.choice([visit.wire.close, visit.wire.reset])()

    def _drop_in_handshake(self, random):
        with contextlib.closing(self._gateway.connect(port=self._tls_port)) as wire:
            wire.send(b"\x16\x03\x01\x02\x00\x01" + random.randbytes(random.randrange(700)))
        self._count(self.completed, ["drop_in_handshake"])

    def _scrape(self, random):
        self._gateway.admin(random.choice(["/metrics", "/metrics", "/healthz", "/readyz"]))
        self._count(self.completed, ["scrape"])
