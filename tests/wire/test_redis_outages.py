"""Redis fails in each of its ways, and comes back."""

import time

from support import Traffic, limited, wait_for
from support.redis import RedisCase, stranger


class Outages(RedisCase):
    def test_each_policy_while_redis_is_down_and_after(self):
        redis = self.redis()
        redis.close()
        policies = {"allow": [200] * 3, "deny": [503] * 3, "local": [200, 200, 429]}
        gateways = {name: self.gateway_on(redis.url, limited("2/hour"), on_error=name) for name in policies}
        self.assertEqual({name: gateway.statuses(3) for name, gateway in gateways.items()}, policies)
        self.assertIsNone(gateways["allow"].ask().quota)
        self.assertIsNotNone(gateways["deny"].ask()["Retry-After"])
        redis.start()
        for gateway in gateways.values():
            gateway.wait_for_event("ratelimit.recovered")
        self.assertEqual([gateway.ask().status for gateway in gateways.values()], [200, 200, 429])

    def test_killed_frozen_and_restarted_under_traffic(self):
        redis = self.redis()
        gateway = self.gateway_on(redis.url, limited("2/hour"), timeout="500ms")
        traffic = Traffic(*[lambda: gateway.ask(peer=stranger())] * 4)
        self.addCleanup(traffic.close)
        for fail, mend in (redis.close, redis.start), (redis.freeze, redis.thaw), (redis.close, redis.start):
            self.wait_until_counting(gateway)
            outages = len(gateway.named("ratelimit.degraded"))
            fail()
            gateway.wait_for_event("ratelimit.degraded", outages + 1)
            traffic.wait_for_more(100)
            mend()
            gateway.wait_for_event("ratelimit.recovered", outages + 1)
        self.assertEqual(list(traffic.close()), [200])
        self.assertEqual(gateway.statuses(3), [200, 200, 429])

    def test_a_charge_whose_reply_was_lost_is_not_sent_again(self):
        redis = self.redis()
        gateway = self.gateway_on(redis.url, {**limited("9/hour"), "workers": 1}, timeout="500ms")
        self.wait_until_counting(gateway)
        redis.freeze()
        self.assertEqual([gateway.ask().quota for _ in range(20)], [None] * 20)
        redis.thaw()
        gateway.wait_for_event("ratelimit.recovered")
        # Only the first of the twenty was sent at all, and Redis ran it when it woke.
        self.assertEqual(gateway.ask().quota, (9, 7))

    def test_a_server_that_takes_no_writes_is_an_outage_until_it_does(self):
        redis = self.redis()
        gateway = self.gateway_on(redis.url, {**limited("9/hour"), "workers": 1}, on_error="deny")
        self.assertEqual(gateway.ask().quota, (9, 8))
        faults = [("OOM", "config set maxmemory 1", "config set maxmemory 0"),
                  ("READONLY", f"replicaof 127.0.0.1 {self.free_port()}", "replicaof no one"),
                  ("NOREPLICAS", "config set min-replicas-to-write 1", "config set min-replicas-to-write 0")]
        for number, (reason, fail, mend) in enumerate(faults, 1):
            redis(*fail.split())
            redis("config", "resetstat")
            self.assertEqual(gateway.ask().status, 503)
            self.assertIn(reason, gateway.wait_for_event("ratelimit.degraded", number)["error"])
            wait_for(lambda: "cmdstat_eval:" in redis("info", "commandstats"), "probe")
            self.assertEqual(len(gateway.named("ratelimit.recovered")), number - 1)
            redis(*mend.split())
            gateway.wait_for_event("ratelimit.recovered", number)
            self.assertEqual(gateway.ask().quota, (9, 8 - number))

    def promote_replica(self):
        """Charges one request on a master, then promotes its replica."""
        old = self.redis()
        new = self.redis("--replicaof", "127.0.0.1", old.port)
        gateway = self.gateway_on(old.url, {**limited("9/hour"), "workers": 1})
        self.assertEqual(gateway.ask().quota, (9, 8))
        wait_for(new.keys, "replicated count")
        new("replicaof", "no", "one")
        return old, new, gateway

    def test_a_demoted_master_is_left_for_the_one_that_has_its_address(self):
        old, new, gateway = self.promote_replica()
        # The old master keeps its connections, as it does when a name or a load balancer moves on.
        old("replicaof", "127.0.0.1", self.free_port())
        old("config", "set", "port", self.free_port())
        new("config", "set", "port", old.port)
        self.assertIsNone(gateway.ask().quota)
        gateway.wait_for_event("ratelimit.recovered")
        self.assertEqual(gateway.ask().quota, (9, 7))

    def test_a_demoted_master_is_left_for_the_one_that_it_names_until_that_is_lost(self):
        old, new, gateway = self.promote_replica()
        old("replicaof", "127.0.0.1", new.port)
        self.assertEqual(wait_for(lambda: gateway.ask().quota, "successor"), (9, 7))
        new.close()
        old("replicaof", "no", "one")
        self.assertEqual(wait_for(lambda: gateway.ask().quota, "return to the URL")[0], 9)

    def test_the_first_request_outwaits_a_timeout_that_is_too_short_to_connect(self):
        redis = self.redis()
        redis.freeze()
        started = time.monotonic()
        gateway = self.gateway_on(redis.url, limited("9/hour"), timeout="1ms", on_error="deny")
        self.assertEqual(gateway.ask().status, 503)
        self.assertGreaterEqual(time.monotonic() - started, 0.45)
