"""Bash completion, against what the binary's --help lists."""

import re
import subprocess

from support.case import Case
from support.configs import PROJECT

DRIVER = """source "$0"; COMP_WORDS=(throttlegate "$@"); COMP_CWORD=$#; _throttlegate; printf '%s\\n' "${COMPREPLY[@]}" """


class Completion(Case):
    def offered(self, *words):
        done = subprocess.run(["bash", "-c", DRIVER, PROJECT / "packaging/completion.bash", *words], cwd=self.folder,
                              capture_output=True, text=True, check=True)
        self.assertEqual(done.stderr, "")
        return set(done.stdout.splitlines()) - {""}

    def test_every_command_and_option_is_offered(self):
        pending = [[]]
        for words in pending:
            options, _, commands = self.command(*words, "--help").stdout.partition("ubcommands:")
            commands = re.findall(r"^  (\w+)", commands, re.MULTILINE)
            pending += [[*words, command] for command in commands]
            with self.subTest(words):
                self.assertLessEqual(set(commands), self.offered(*words, ""))
                listed = set(re.findall(r"^  (?:-\w,)?(--[a-z-]+)", options, re.MULTILINE))
                self.assertLessEqual(listed, self.offered(*words, "--"))
        self.assertIn(["import", "laravel"], pending)

    def test_files_are_offered_where_a_file_goes(self):
        self.file("my gate.yaml", "")
        for words in (["check", "-c", "my"], ["run", "--config", "=", "my"], ["replay", ""], ["import", "laravel", ""]):
            self.assertEqual(self.offered(*words), {"my gate.yaml"}, words)
        self.assertEqual(self.offered("explain", "--peer", ""), set())
        self.assertEqual(self.offered("explain", "PO"), {"POST"})
