"""PostgreSQL and PgBouncer on loopback, as an unprivileged user if the tests run as root."""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .case import Case
from .configs import limited
from .ports import listening, reserved_port
from .waiting import PATIENCE, wait_for

PASSWORD = "hunter2-secret"
PROGRAMS = os.pathsep.join([*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)),
                            os.environ["PATH"], "/usr/sbin"])
DATABASES = (f"db{number}" for number in itertools.count())
NOBODY = pwd.getpwnam("nobody")
UNPRIVILEGED = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}


def program(name):
    return shutil.which(name, path=PROGRAMS) or name


class Server:
    """A folder, a port and a process."""

    stop_signal = signal.SIGQUIT

    def __init__(self):
        self._resources = contextlib.ExitStack()
        self.folder = Path(self._resources.enter_context(tempfile.TemporaryDirectory()))
        self.port = self._resources.enter_context(reserved_port())
        self.process = None
        self._hand_over(self.folder)

    def _hand_over(self, path):
        if UNPRIVILEGED:
            os.chown(path, NOBODY.pw_uid, NOBODY.pw_gid)

    def write(self, name, text):
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o600)
        self._hand_over(path)
        return path

    def _launch(self, name, *words):
        self.process = subprocess.Popen([program(name), *words], cwd=self.folder, stdout=subprocess.DEVNULL,
                                        stderr=subprocess.DEVNULL, **UNPRIVILEGED)

    def url(self, database, user="gate", password=PASSWORD, host="127.0.0.1"):
        return f"postgres://{user}:{password}@{host}:{self.port}/{database}"

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(PATIENCE)

    def close(self):
        with self._resources:
            self.stop()


class Postgres(Server):
    """Its superuser is `gate`, who needs PASSWORD except on the Unix socket. With `standby_of` it is a replica."""

    def __init__(self, standby_of=None):
        super().__init__()
        if standby_of:
            words = ["pg_basebackup", "-N", "-R", "-c", "fast", "-d", standby_of.url("postgres")]
        else:
            words = ["initdb", "-N", "--no-locale", "-U", "gate", "--auth-local=trust", "--auth-host=scram-sha-256",
                     "--pwfile", self.write("password", PASSWORD)]
        subprocess.run([program(words[0]), *words[1:], "-D", self.folder / "data"], cwd=self.folder, check=True,
                       stdout=subprocess.DEVNULL, **UNPRIVILEGED)
        self.start()

    def start(self):
        self._launch("postgres", "-F", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder)
        probe = [program("pg_isready"), "-q", "-h", self.folder, "-p", str(self.port)]
        wait_for(lambda: subprocess.run(probe).returncode == 0, "PostgreSQL")

    def sql(self, text, database="postgres"):
        done = subprocess.run([program("psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", "-h", self.folder, "-p",
                               str(self.port), "-U", "gate", database], input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def _signal_all(self, number):
        self.process.send_signal(number)
        for child in self._children():
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, number)

    def _children(self):
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == self.process.pid:
                    yield int(stat.parent.name)

    @contextlib.contextmanager
    def frozen(self):
        self._signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal_all(signal.SIGCONT)


class PgBouncer(Server):
    """Hands each transaction to the next of two server connections."""

    stop_signal = signal.SIGKILL

    def __init__(self, server):
        super().__init__()
        users = self.write("users", f'"gate" "{PASSWORD}"\n')
        self._launch("pgbouncer", self.write("pgbouncer.ini", f"""
[databases]
* = host=127.0.0.1 port={server.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {self.port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {users}
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
server_reset_query_always = 1
"""))
        wait_for(lambda: listening(self.port), "PgBouncer")


class PostgresCase(Case):
    """A server for the class, and an empty database for each test."""

    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(contextlib.closing(Postgres()))

    def setUp(self):
        super().setUp()
        self.database = next(DATABASES)
        self.server.sql(f"CREATE DATABASE {self.database}")

    def sql(self, text):
        return self.server.sql(text, self.database)

    def start(self, config=None, url=None, **store):
        url = url or self.server.url(self.database)
        store = {"type": "postgres", "url": url, "timeout": "10s", "on_error": "deny", **store}
        gateway = self.gateway({**(config or limited("100/day")), "store": store})
        self.addCleanup(lambda: self.assertNotIn(PASSWORD, gateway.log))
        return gateway

    def counting(self, gateway):
        """The first answer that the store had a part in."""
        return wait_for(lambda: [a for a in [gateway.ask()] if a["X-RateLimit-Limit"]], "counted request")[0]

    def assert_degraded(self, gateway, reason):
        self.assertIn(reason, gateway.wait_for_event("ratelimit.degraded")["error"])
        self.assertEqual(gateway.ask().status, 503)
