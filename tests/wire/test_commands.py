"""What every command has in common."""

import subprocess

from support import BINARY, Case, limited
from support.configs import PROJECT
from support.waiting import PATIENCE

COMMANDS = ("run", "check", "explain", "replay", "import", "import laravel", "counters", "counters show",
            "counters reset", "healthcheck")


class Commands(Case):
    def test_help_is_fine_and_no_arguments_are_bad_usage(self):
        for command in COMMANDS:
            with self.subTest(command):
                helped, bare = self.command(*command.split(), "--help"), self.command(*command.split())
                self.assertEqual((helped.returncode, bare.returncode, bare.stdout), (0, 2, ""))
                self.assertIn(f"throttlegate {command} ", helped.stdout)

    def test_a_result_that_cannot_be_written_is_a_failure(self):
        config = ("--config", self.gateway(limited("2/hour")).config_file)
        log = self.file("access.log", '192.0.2.1 - - [10/Oct/2025:13:55:36 +0000] "GET / HTTP/1.1" 200 2\n')
        for words in (("check", *config), ("explain", *config, "GET", "/"), ("replay", *config, log),
                      ("counters", "show", *config, "--bucket", "b", "--key", "192.0.2.1"),
                      ("import", "laravel", PROJECT / "tests/wire/laravel/route-list/laravel8.json")):
            with self.subTest(words[0]), open("/dev/full", "w") as full:
                done = subprocess.run([BINARY, *words], stdout=full, stderr=subprocess.PIPE, timeout=PATIENCE)
                self.assertEqual(done.returncode, 1)
                self.assertIn(b"cannot write", done.stderr)
