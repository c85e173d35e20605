"""No client can take more than its share of connections, memory or descriptors."""

import contextlib
import resource
import time

from support import CHUNKED, GET, MIB, POST, Case, chunk, limited, wait_for


class Connections(Case):
    def admitted(self, gateway, peer="127.0.0.1"):
        """A connection that holds a place. One that was just closed may not have given its place back yet."""
        def attempt():
            client = self.connect(gateway, peer=peer)
            with contextlib.suppress(ConnectionError):
                return client.ask().status == 200 and client

        return wait_for(attempt, "free place")

    def assert_turned_away(self, gateway, peer="127.0.0.1"):
        client = self.connect(gateway, peer=peer)
        self.assert_own_answer(client.response(), 503)
        self.assertTrue(client.at_end())

    def test_max_connections_holds_across_workers_and_a_place_comes_back(self):
        gateway = self.gateway({"workers": 4, "http": {"max_connections": 5}})
        clients = [self.admitted(gateway, f"127.0.0.{n}") for n in range(1, 6)]
        for _ in range(8):
            self.assert_turned_away(gateway, "127.0.0.9")
        gateway.wait_for_event("connections.refused")
        self.assertEqual((clients[0].ask().status, gateway.admin("/healthz").status), (200, 200))
        clients[0].reset()
        self.admitted(gateway)

    def test_max_connections_per_ip_spares_others_and_trusted_proxies(self):
        gateway = self.gateway({"http": {"max_connections_per_ip": 2, "trusted_proxies": ["127.0.0.3"]}})
        clients = [self.admitted(gateway, "127.0.0.2") for _ in range(2)]
        self.assert_turned_away(gateway, "127.0.0.2")
        self.assertEqual(gateway.ask(peer="127.0.0.4").status, 200)
        self.assertEqual([self.connect(gateway, peer="127.0.0.3").ask().status for _ in range(6)], [200] * 6)
        clients[0].close()
        self.admitted(gateway, "127.0.0.2")

    def test_a_client_that_has_sent_its_request_can_read_the_503(self):
        gateway = self.gateway({"http": {"max_connections_per_ip": 1}})
        self.admitted(gateway, "127.0.0.2")
        self.assertEqual(gateway.statuses(50, peer="127.0.0.2"), [503] * 50)
        self.assertLess(len(gateway.named("connections.refused")), 10)

    def test_a_reload_changes_the_limit_and_remembers_open_connections(self):
        gateway = self.gateway()
        clients = [self.admitted(gateway, "127.0.0.2") for _ in range(3)]
        gateway.reload({"http": {"max_connections_per_ip": 2}})
        self.assert_turned_away(gateway, "127.0.0.2")
        self.assertEqual([client.ask().status for client in clients], [200] * 3)


class Sizes(Case):
    def test_max_body_bytes_to_the_byte_in_either_framing(self):
        gateway = self.gateway({"http": {"max_body_bytes": "1KiB"}})
        for size, status in (1024, 200), (1025, 413):
            self.assertEqual(gateway.ask("/", "POST", body=b"x" * size).status, status)
            client = self.connect(gateway)
            client.send(POST + CHUNKED + chunk("x" * 1000) + chunk("x" * (size - 1000)) + chunk(""))
            self.assertEqual(client.response().status, status)
        self.assertEqual([len(request.body) for request in self.app.seen], [1024, 1024])

    def test_max_header_bytes_can_be_raised(self):
        gateway = self.gateway({"http": {"max_header_bytes": "128KiB"}})
        self.assertEqual([gateway.ask(headers={"X-Big": "x" * size}).status for size in (120_000, 140_000)], [200, 431])


class SlowClients(Case):
    def assert_cheap(self, gateway, burden):
        gateway.ask()
        before = gateway.peak_memory()
        burden()
        self.assertEqual(gateway.ask("/", "HEAD", peer="127.0.0.2").status, 200)
        self.assertLess(gateway.peak_memory() - before, 48 * MIB)

    def test_unfinished_heads_and_bodies(self):
        gateway = self.gateway({"workers": 1})

        def stall():
            for _ in range(100):
                self.connect(gateway).send(GET + "X-Slow: " + "x" * 20_000)
                self.connect(gateway).send(POST + f"Content-Length: {512 * MIB}\r\n\r\nx")

        self.assert_cheap(gateway, stall)

    def test_clients_that_never_read_large_answers(self):
        gateway = self.gateway({"workers": 1})

        def ask_and_ignore():
            self.app.answer = {"body": bytes(16 * MIB)}
            for _ in range(10):
                self.connect(gateway).send(GET + "\r\n")
            wait_for(lambda: len(self.app.seen) == 11, "requests")
            time.sleep(0.5)  # room for a gateway that buffers to do so

        self.assert_cheap(gateway, ask_and_ignore)

    def test_a_client_that_pipelines_and_never_reads_its_refusals(self):
        gateway = self.gateway({"workers": 1, "log": {"level": "off"}, **limited("1/hour")})
        requests = (GET + "\r\n").encode() * MIB
        self.assert_cheap(gateway, lambda: self.assertTrue(self.connect(gateway).send_until_stalled(requests)))


class Descriptors(Case):
    def test_running_out_neither_spins_nor_crashes(self):
        gateway = self.gateway()
        old = self.connect(gateway)
        old.ask()
        room = gateway.open_descriptors() + 5
        resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE, (room, room))
        crowd = [self.connect(gateway) for _ in range(30)] + [self.connect(gateway, port=gateway.admin_port)]
        gateway.wait_for_event("accept.failed")
        before = gateway.cpu_seconds()
        time.sleep(1)
        self.assertLess(gateway.cpu_seconds() - before, 0.2)
        self.assertLess(len(gateway.named("accept.failed")), 10)
        self.assertEqual(old.ask().status, 200)
        for client in crowd:
            client.close()
        wait_for(lambda: gateway.ask().status == 200, "recovery")
        self.assertEqual(gateway.admin("/readyz").status, 200)

    def test_the_automatic_limit_leaves_each_client_a_descriptor_for_the_app(self):
        gateway = self.gateway(launcher=["prlimit", "--nofile=256:256"])
        clients = [self.connect(gateway) for _ in range(300)]
        self.assert_own_answer(clients[-1].response(), 503)
        self.assertEqual(clients[0].ask().status, 200)
        self.assertEqual(gateway.named("accept.failed"), [])
