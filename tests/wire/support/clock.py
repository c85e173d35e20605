"""A system clock that the test sets, for a process that preloads clock.c."""

import functools
import struct
import subprocess
import tempfile
from pathlib import Path

EPOCH = 1_900_000_020  # t=0; a whole minute


@functools.cache
def _library_folder():
    folder = tempfile.TemporaryDirectory()
    source = Path(__file__).with_name("clock.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", f"{folder.name}/clock.so", source], check=True)
    return folder


class Clock:
    def __init__(self, path):
        self._path = path
        path.touch()
        self.set(0)
        self.environment = {"LD_PRELOAD": f"{_library_folder().name}/clock.so", "TEST_CLOCK": str(path),
                            "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def set(self, seconds):
        """Freezes the clock at EPOCH + seconds."""
        with open(self._path, "r+b") as now:
            now.write(struct.pack("q", EPOCH * 10**9 + round(seconds * 10**9)))
