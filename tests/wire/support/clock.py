"""A system clock that the test sets, for a process that preloads clock.c."""

import struct

from .preload import library

EPOCH = 1_900_000_020  # t=0; a whole minute


class Clock:
    def __init__(self, path):
        self._path = path
        path.touch()
        self.set(0)
        self.environment = {"LD_PRELOAD": library("clock"), "TEST_CLOCK": str(path),
                            "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def set(self, seconds):
        """Freezes the clock at EPOCH + seconds."""
        with open(self._path, "r+b") as now:
            now.write(struct.pack("q", EPOCH * 10**9 + round(seconds * 10**9)))
