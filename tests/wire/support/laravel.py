"""Real Laravel, from Debian's php-laravel-framework, serving laravel/app.php."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from .clock import EPOCH
from .http import Wire
from .ports import listening, reserved_port
from .waiting import wait_for

FOLDER = Path(__file__).resolve().parent.parent / "laravel"


def specification():
    """The buckets and routes that app.php declares."""
    return json.loads(subprocess.run(["php", FOLDER / "app.php", "spec"], capture_output=True, check=True).stdout)


class Laravel:
    def __init__(self, trusted):
        with contextlib.ExitStack() as resources:
            folder = resources.enter_context(tempfile.TemporaryDirectory())
            Path(folder, "index.php").symlink_to(FOLDER / "app.php")  # the name that Laravel strips from paths
            self.port = resources.enter_context(reserved_port())
            process = resources.enter_context(subprocess.Popen(
                ["php", "-d", "opcache.enable_cli=1", "-S", f"127.0.0.1:{self.port}", "-t", folder],
                env={**os.environ, "ORACLE_DIR": folder, "ORACLE_TRUSTED": trusted},
                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
            resources.callback(process.terminate)
            wait_for(lambda: listening(self.port), "PHP server")
            self.close = resources.pop_all().close

    def ask(self, target, method, headers, *, peer, seconds, run):
        """Asks at EPOCH + seconds. Each `run` has counters of its own."""
        headers = {**headers, "Accept": "application/json", "X-Test-Now": EPOCH + seconds, "X-Test-Run": run}
        sock = socket.create_connection(("127.0.0.1", self.port), source_address=(peer, 0))
        with contextlib.closing(Wire(sock)) as wire:
            return wire.ask(target, method, headers)
