"""Libraries that a test preloads into the gateway."""

import atexit
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

_FOLDER = tempfile.mkdtemp()
atexit.register(shutil.rmtree, _FOLDER)


@functools.cache
def library(name):
    """Compiles NAME.c of this folder."""
    path = f"{_FOLDER}/{name}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", path, Path(__file__).with_name(f"{name}.c")], check=True)
    return path
