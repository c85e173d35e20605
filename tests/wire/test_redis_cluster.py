"""Counts on a Redis Cluster, while slots and masters move."""

from support import Traffic, in_parallel, limited, route, routes, tally, tls, wait_for
from support.redis import RedisCase, stranger

STACKED = routes(route("/", "id", "ip"), id={"limit": "900/hour", "key": "{query.id}"}, ip=["40/hour", "90/day"])
TOGETHER = {**STACKED, "groups": [{**STACKED["groups"][0], "charge": "together"}]}


def holder_of_only_key(masters):
    ((holder, key),) = [(master, key) for master in masters for key in master.keys() if ":127.0.0.1:" in key]
    return holder, key


class Cluster(RedisCase):
    def test_two_gateways_admit_exactly_the_limit_of_a_chain_across_shards(self):
        masters = self.cluster()
        for scope, config in ("stacked", STACKED), ("together", TOGETHER):
            pair = [self.gateway_on(master.url, {**config, "scope": scope}) for master in masters[:2]]
            rounds = in_parallel(lambda n, pair=pair: [pair[n % 2].ask(f"/?id={n}") for _ in range(4)], range(32))
            self.assertEqual(tally(sum(rounds, [])), {200: 40, 429: 88}, scope)
            self.assert_no_outage(pair[0])
        self.assertTrue(all(master.keys() for master in masters))

    def test_a_count_follows_its_slot_through_every_stage_of_a_move(self):
        masters = self.cluster()
        gateway = self.gateway_on(masters[0].url, {**limited("99/hour"), "workers": 1})
        self.assertEqual(gateway.ask().quota, (99, 98))
        source, key = holder_of_only_key(masters)
        target, slot = self.shard(meets=source), source("cluster", "keyslot", key)
        wait_for(lambda: target.id in source("cluster", "nodes"), "introduction")
        wait_for(lambda: "cluster_state:ok" in target("cluster", "info"), "newcomer")
        stages = [(target, "cluster", "setslot", slot, "importing", source.id),
                  (source, "cluster", "setslot", slot, "migrating", target.id),
                  (source, "migrate", "127.0.0.1", target.port, key, 0, 10000),
                  (target, "script", "flush"),
                  (target, "cluster", "setslot", slot, "node", target.id),
                  (source, "cluster", "setslot", slot, "node", target.id)]
        remaining = 98
        for node, *command in stages:
            self.assertEqual(node(*command), "OK", command)
            for remaining in remaining - 1, remaining - 2:
                self.assertEqual(gateway.ask().quota, (99, remaining), command)
        self.assertIn("errorstat_ASK:", source("info", "errorstats"))
        self.assertIn("errorstat_MOVED:count=1\r", source("info", "errorstats"))
        self.assert_no_outage(gateway)

    def test_a_replica_takes_over_from_the_master_in_the_url(self):
        options = "--cluster-node-timeout", 1000, "--cluster-replica-validity-factor", 0
        masters = self.cluster(*options)
        self.gateway_on(masters[0].url, limited("9/hour")).ask()
        doomed, _ = holder_of_only_key(masters)
        replica = self.shard(*options, meets=doomed)
        wait_for(lambda: replica("cluster", "replicate", doomed.id) == "OK", "introduction")
        wait_for(replica.keys, "replicated count")
        wait_for(lambda: all("slave" in master("cluster", "nodes") for master in masters), "known replica")
        gateway = self.gateway_on(doomed.url, limited("9/hour"))
        self.wait_until_counting(gateway)
        traffic = Traffic(*[lambda: gateway.ask(peer=stranger())] * 2)
        self.addCleanup(traffic.close)
        doomed.close()
        gateway.wait_for_event("ratelimit.degraded")
        wait_for(lambda: replica("role").startswith("master"), "failover")
        gateway.wait_for_event("ratelimit.recovered")
        self.wait_until_counting(gateway)
        self.assertEqual(list(traffic.close()), [200])
        self.assertEqual(gateway.ask().quota, (9, 7))

    def test_a_replica_is_found_when_every_master_is_lost(self):
        master = self.shard()
        master("cluster", "addslotsrange", 0, 16383)
        replica = self.shard(meets=master)
        wait_for(lambda: replica("cluster", "replicate", master.id) == "OK", "introduction")
        wait_for(lambda: "connected" in replica("role").split(), "replication")
        wait_for(lambda: master("set", "spare", 1) == "OK" and replica.id in master("cluster", "slots"), "known replica")
        gateway = self.gateway_on(master.url, {**limited("9/hour"), "workers": 1})
        self.assertEqual(gateway.ask().quota, (9, 8))
        wait_for(lambda: len(replica.keys()) == 2, "replicated count")
        master.close()
        gateway.wait_for_event("ratelimit.degraded")
        replica("cluster", "failover", "takeover")
        self.assertEqual(wait_for(lambda: gateway.ask().quota, "successor"), (9, 7))
        gateway.wait_for_event("ratelimit.recovered")

    def test_one_endpoint_that_blocks_cluster_commands_and_answers_crossslot(self):
        node = self.shard()
        node("cluster", "addslotsrange", 0, 16383)
        wait_for(lambda: "cluster_state:ok" in node("cluster", "info"), "Cluster")
        node("acl", "setuser", "default", "-cluster")
        gateway = self.gateway_on(node.url, STACKED)
        self.assertEqual(tally(in_parallel(lambda n: gateway.ask(f"/?id={n}"), range(48))), {200: 40, 429: 8})
        self.assertIn("errorstat_CROSSSLOT", node("info", "errorstats"))
        self.assert_no_outage(gateway)

    def test_servers_that_redirect_to_each_other_get_a_quick_answer_and_a_warning(self):
        node = self.shard()
        node("cluster", "addslotsrange", 0, 16383)
        other = self.shard(meets=node)
        wait_for(lambda: other.id in node("cluster", "nodes"), "introduction")
        wait_for(lambda: all("cluster_state:ok" in each("cluster", "info") for each in (node, other)), "Cluster")
        gateway = self.gateway_on(node.url, {**limited("9/hour"), "workers": 1}, on_error="deny")
        self.assertEqual(gateway.ask().status, 200)
        (key,) = node.keys()
        node("del", key)
        node("cluster", "setslot", node("cluster", "keyslot", key), "migrating", other.id)
        self.assertEqual(gateway.ask().status, 503)
        self.assertIn("redirecting", gateway.wait_for_event("store.call_abandoned")["error"])

    def test_a_shard_announced_by_address_is_verified_against_the_name_in_the_url(self):
        port, identity = self.free_port(), tls.certificate("shard", "DNS:localhost")
        node = self.shard("--tls-port", port, "--tls-cert-file", identity.cert, "--tls-key-file", identity.key,
                          "--tls-ca-cert-file", tls.authority().cert, "--tls-auth-clients", "no",
                          "--tls-cluster", "yes", "--cluster-announce-ip", "127.0.0.1")
        node("cluster", "addslotsrange", 0, 16383)
        wait_for(lambda: "cluster_state:ok" in node("cluster", "info"), "Cluster")
        gateway = self.gateway_on(f"rediss://localhost:{port}", {**limited("2/hour"), "workers": 1},
                                  ca_file=str(tls.authority().cert))
        self.assertEqual(gateway.statuses(3), [200, 200, 429])
        # The worker and the admin listener each ask under the name, then under the address.
        wait_for(lambda: "cmdstat_cluster|slots:calls=4," in node("info", "commandstats"), "second connection")
        self.assert_no_outage(gateway)
