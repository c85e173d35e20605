"""The gateway answers as Laravel 13.26 did in laravel/vectors.json. A step's `t` is seconds after EPOCH."""

import json

from support import FONOTEKA, Case
from support.laravel import FOLDER

SCENARIOS = {scenario["name"]: scenario for scenario in json.loads((FOLDER / "vectors.json").read_text())}
NOT_SUPPORTED = {"after": "needs count_statuses", "inline-guest-user": "needs identity.headers"}


class Recorded(Case):
    def play(self, name, config):
        if name in NOT_SUPPORTED:
            self.skipTest(NOT_SUPPORTED[name])
        gateway = self.gateway(config, clock=True)
        for number, step in enumerate(SCENARIOS[name]["steps"]):
            gateway.clock.set(step["t"])
            self.app.answer, reached = step.get("app", {}), len(self.app.seen)
            answer = gateway.ask(step["path"], step["method"], step.get("headers", {}), peer=step["peer"])
            got = {"status": answer.status, "refused": len(self.app.seen) == reached, "headers": answer.rate_headers}
            self.assertEqual(got, step["expect"], f"step {number}: {step}")


def add_test(title, name, config):
    setattr(Recorded, "test_" + title.replace("-", "_"), lambda case: case.play(name, config))


for scenario_name, scenario in SCENARIOS.items():
    add_test(scenario_name, scenario_name, scenario["config"])
    if scenario_name.startswith("fonoteka-"):
        add_test(scenario_name + "-with-the-shipped-config", scenario_name, FONOTEKA)
