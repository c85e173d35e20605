"""Steady requests in the background, while a test disturbs the gateway."""

import threading
from collections import Counter

from .waiting import wait_for


class Traffic:
    """Repeats each of `asks` on a thread of its own. An exception counts as an outcome, and ends its thread."""

    def __init__(self, *asks):
        self._outcomes, self._stop = [], threading.Event()
        self._threads = [threading.Thread(target=self._repeat, args=(ask,), daemon=True) for ask in asks]
        for thread in self._threads:
            thread.start()

    def _repeat(self, ask):
        try:
            while not self._stop.wait(0.001):
                self._outcomes.append(ask().status)
        except (OSError, EOFError) as error:
            self._outcomes.append(repr(error))
            self._stop.set()

    def wait_for_more(self, answers=1):
        goal = len(self._outcomes) + answers
        wait_for(lambda: len(self._outcomes) >= goal or self._stop.is_set(), "traffic")

    def close(self):
        """Stops, and returns how often each status or error was met."""
        self._stop.set()
        for thread in self._threads:
            thread.join()
        return dict(Counter(self._outcomes))
