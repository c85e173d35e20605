"""The process: its command line, demo app, probes and shutdown."""

import json
import signal
import socket

from support import FONOTEKA, GET, LARAVEL_BODY, Case, Dialogue, wait_for
from support.ports import listening

CONFIG = ("listen: 127.0.0.1:8080\nupstream: http://127.0.0.1:8000\nbuckets:\n  api: {limit: 60/min}\n"
          "groups:\n  - name: api\n    prefix: /api\n    middleware: ['throttle:api']\n")


class CommandLine(Case):
    def test_help_and_version(self):
        for words, printed in [(["--help"], r"(?s)run.*check"), (["run", "--help"], "--upstream"),
                               (["--version"], r"\d+\.\d+\.\d+")]:
            result = self.command(*words)
            self.assertEqual(result.returncode, 0, words)
            self.assertRegex(result.stdout, printed)

    def test_bad_usage_is_2(self):
        for words in [[], ["fly"], ["check"], ["check", "--config", FONOTEKA, "--colour"],
                      ["check", "--config", self.folder / "absent.yaml"], ["check", "--config", self.folder],
                      ["run", "--config", FONOTEKA, "--listen", "no address"]]:
            result = self.command(*words)
            self.assertEqual(result.returncode, 2, words)
            self.assertNotEqual(result.stderr, "", words)

    def test_a_taken_port_is_1(self):
        address = f"127.0.0.1:{self.enterContext(socket.create_server(('127.0.0.1', 0))).getsockname()[1]}"
        result = self.command("run", "--config", self.file("gate.yaml", CONFIG), "--listen", address,
                              "--upstream", self.app.url)
        self.assertEqual(result.returncode, 1)
        self.assertIn(address, result.stderr)

    def test_check_prints_each_routes_chain(self):
        result = self.command("check", "--config", FONOTEKA)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertRegex(result.stdout, r"(?s)/oauth/token.*throttle:fonoteka-oauth-token")

    def test_check_reports_all_errors_in_one_go(self):
        path = self.file("gate.yaml", CONFIG.replace("60/min", "60/fortnite").replace(":api'", ":apu'"))
        result = self.command("check", "--config", path)
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertRegex(result.stderr, r"gate\.yaml:4:\d+: .*fortnite.*; ")
        self.assertRegex(result.stderr, r"gate\.yaml:8:\d+: .*apu.*; ")


class Serving(Case):
    def test_the_readmes_first_429(self):
        gateway = self.gateway(FONOTEKA, upstream=None)
        answers = [gateway.ask("/oauth/token", "POST") for _ in range(31)]
        self.assertEqual([answer.status for answer in answers], [200] * 30 + [429])
        self.assertEqual(answers[30].body, LARAVEL_BODY)

    def test_the_demo_app_echoes_json(self):
        client = self.connect(self.gateway(FONOTEKA, upstream=None))
        self.assertEqual(client.ask("/", "HEAD").status, 200)
        answer = client.ask('/say/"hello"', "PUT", {"X-Name": "caf\xe9"}, b"x" * 100_000)
        self.assertEqual((answer.status, answer["Content-Type"]), (200, "application/json"))
        self.assertIn('/say/"hello"', json.loads(answer.body).values())

    def test_probes_answer_on_the_admin_listener_only(self):
        gateway = self.gateway()
        self.assertEqual([gateway.admin(path).status for path in ("/healthz", "/readyz", "/other")], [200, 200, 404])
        gateway.ask("/healthz")
        self.assertEqual([request.target for request in self.app.seen], ["/healthz"])

    def test_the_log_is_json_and_says_when_it_listens(self):
        gateway = self.gateway()
        wait_for(lambda: any(event["event"] == "listening" for event in gateway.events()), "listening event")
        self.assertTrue(all(line.startswith("{") for line in gateway.log.splitlines()), gateway.log)


class Shutdown(Dialogue):
    def test_sigterm_lets_a_request_in_flight_finish(self):
        client, app = self.begin(GET + "\r\n")
        app.request()
        self.gate.process.send_signal(signal.SIGTERM)
        wait_for(lambda: not listening(self.gate.port), "end of listening")
        self.assertEqual(self.gate.admin("/readyz").status, 503)
        app.reply(body=b"late")
        self.assertEqual(client.response().body, b"late")
        self.assertTrue(client.at_end())
        client.close()
        self.assertEqual(self.gate.exit_status(), 0)

    def test_sigint_does_not_wait_for_idle_connections(self):
        client, app = self.begin(GET + "\r\n")
        app.request()
        app.reply()
        client.response()
        self.gate.process.send_signal(signal.SIGINT)
        self.assertEqual(self.gate.exit_status(), 0)
        self.assertTrue(client.at_end() and app.at_end())
