"""The memory store's counts across restarts, each fault of its state file, and the store that counts nothing."""

import os

from support.case import Case
from support.configs import limited
from support.gateway import Gateway
from support.traffic import Traffic

LIMIT = 1_000_000


class StateFile(Case):
    def setUp(self):
        super().setUp()
        self.state = self.folder / "counters"

    def config(self, limit="3/hour", **store):
        return {**limited(limit), "store": {"state_file": str(self.state), "max_keys": 1000, **store}}

    def start(self, *limit, **store):
        gateway = self.closing(Gateway(self.config(*limit, **store), self.app.url))
        gateway.wait_until_listening()
        return gateway

    def use_up(self):
        gateway = self.start()
        self.assertEqual(gateway.statuses(3), [200] * 3)
        gateway.close()

    def assert_no_start(self, reason, config=None, **options):
        gateway = Gateway(config or self.config(), self.app.url, **options)
        self.addCleanup(gateway.kill)
        self.assertEqual(gateway.exit_status(), 1)
        self.assertIn(f"the state file {self.state} cannot be used", gateway.log)
        self.assertIn(reason, gateway.log)

    def test_a_restart_keeps_the_counts(self):
        self.use_up()
        self.assertEqual(self.start().ask().status, 429)

    def test_a_kill_under_traffic_forgets_no_request_that_was_answered(self):
        answered, clients = 0, 6
        for kills in range(6):
            gateway = self.start(f"{LIMIT}/hour")
            answered += 1
            counted = LIMIT - int(gateway.ask()["X-RateLimit-Remaining"])
            # Each client may have had one request that was counted and never answered.
            self.assertIn(counted, range(answered, answered + kills * clients + 1))
            self.assertNotIn('"state.', gateway.log)
            traffic = Traffic(*[gateway.ask] * clients)
            traffic.wait_for_more(100)
            gateway.kill()
            answered += traffic.close()[200]

    def test_another_max_keys_keeps_the_counts(self):
        self.use_up()
        for max_keys in 100_000, 10:
            gateway = self.start(max_keys=max_keys)
            self.assertEqual(gateway.ask().status, 429)
            event = gateway.wait_for_event("state.resized")
            self.assertEqual((event["bytes"], event["dropped"]), (self.state.stat().st_size, 0))
            gateway.close()

    def test_a_truncated_file_is_set_aside(self):
        self.use_up()
        os.truncate(self.state, 5000)
        gateway = self.start()
        self.assertEqual(gateway.statuses(4), [200, 200, 200, 429])
        event = gateway.wait_for_event("state.damaged")
        self.assertEqual((event["file"], event["error"]), (str(self.state), "it is truncated"))
        self.assertEqual(os.path.getsize(event["moved_to"]), 5000)

    def test_garbage_among_the_counters_is_dropped(self):
        self.use_up()
        sound = self.state.read_bytes()
        self.state.write_bytes(sound[:4096] + b"\xff" * (len(sound) - 4096))
        gateway = self.start()
        self.assertEqual(gateway.statuses(4), [200, 200, 200, 429])
        self.assertEqual(gateway.wait_for_event("state.repaired")["file"], str(self.state))

    def test_the_gateway_outlives_a_file_that_is_truncated_under_it(self):
        gateway = self.start(f"{LIMIT}/hour")
        traffic = Traffic(*[gateway.ask] * 4)
        traffic.wait_for_more(20)
        os.truncate(self.state, 0)
        self.assertEqual(gateway.wait_for_event("state.lost")["file"], str(self.state))
        self.assertEqual(list(traffic.close()), [200])
        first, second = (int(gateway.ask()["X-RateLimit-Remaining"]) for _ in range(2))
        self.assertEqual(first - second, 1)

    def test_a_second_gateway_is_turned_away(self):
        first = self.start()
        self.assertEqual(first.statuses(2), [200, 200])
        self.assert_no_start("another gateway is using it", self.config(max_keys=10))
        self.assertEqual(first.statuses(2), [200, 429])

    def test_a_later_releases_file_is_left_untouched(self):
        self.use_up()
        later = bytearray(self.state.read_bytes())
        later[16] = 2
        self.state.write_bytes(later)
        self.assert_no_start("it has version 2")
        self.assertEqual(self.state.read_bytes(), later)

    def test_want_of_room_shows_at_the_start(self):
        self.assert_no_start("lower store.max_keys", launcher=["prlimit", "--fsize=20000"])
        self.assertEqual(sorted(os.listdir(self.folder)), ["counters.lock"])

    def test_a_path_that_cannot_be_a_file_is_named(self):
        self.state.mkdir()
        self.assert_no_start("it is not a plain file")
        self.state = self.folder / "absent/counters"
        self.assert_no_start("No such file or directory")


class NoStore(Case):
    def test_everything_is_admitted_without_a_rate_header(self):
        gateway = self.gateway({**limited("1/hour"), "store": {"type": "none"}})
        for _ in range(3):
            answer = gateway.ask()
            self.assertEqual((answer.status, answer["X-RateLimit-Limit"]), (200, None))
