"""SIGHUP and --watch change the policy without losing a request, a connection or a count."""

import time

from support import GET, App, Case, Dialogue, Traffic, forwarded_for, limited, wait_for


class Signal(Case):
    def test_a_new_limit_applies_to_the_old_count_on_an_open_connection(self):
        gateway = self.gateway(limited("2/hour"))
        client = self.connect(gateway)
        self.assertEqual([client.ask().status for _ in range(3)], [200, 200, 429])
        gateway.reload(limited("5/hour"))
        self.assertEqual(client.ask().quota, (5, 2))
        gateway.reload(limited("1/hour"))
        self.assertEqual(client.ask().status, 429)

    def test_a_new_window_starts_a_new_count(self):
        gateway = self.gateway(limited("2/hour"))
        gateway.ask()
        gateway.reload(limited("2/day"))
        self.assertEqual(gateway.ask().quota, (2, 1))

    def test_every_worker_has_the_new_config_once_it_is_announced(self):
        gateway = self.gateway({"workers": 4, **limited("1000/hour")})
        clients = [self.connect(gateway) for _ in range(12)]
        for limit in range(1001, 1006):
            gateway.reload({"workers": 4, **limited(f"{limit}/hour")})
            self.assertEqual({client.ask().quota[0] for client in clients}, {limit})

    def test_100_reloads_under_traffic_fail_no_request_and_lose_no_count(self):
        gateway = self.gateway(limited("1000000/day"))
        traffic = self.closing(Traffic(gateway.ask, *(self.connect(gateway).ask for _ in range(3))))
        for number in range(1, 101):
            traffic.wait_for_more(2)
            gateway.reload(limited(f"{1_000_000 + number}/day"))
        outcomes = traffic.close()
        self.assertEqual(outcomes, {200: len(self.app.seen)})
        self.assertEqual(gateway.ask().quota, (1_000_100, 1_000_100 - outcomes[200] - 1))

    def test_a_bad_file_leaves_the_old_config(self):
        gateway = self.gateway(limited("9/hour"))
        for remaining, (text, said) in zip((8, 7, 6), [(limited("9/fortnite"), "fortnite"), ("{[", ""), ("", "")]):
            self.assertRegex(str(gateway.reload(text, "config.rejected")["errors"]), rf"gateway\.yaml.*{said}")
            self.assertEqual(gateway.ask().quota, (9, remaining))
        gateway.config_file.unlink()
        gateway.reload(outcome="config.rejected")
        self.assertEqual(gateway.named("config.reloaded"), [])
        gateway.reload(limited("10/hour"))
        self.assertEqual(gateway.ask().quota, (10, 6))

    def test_what_needs_a_restart_is_named_and_the_rest_applies(self):
        gateway = self.gateway()
        gateway.reload({"listen": f"127.0.0.1:{self.free_port()}", "workers": 3, "store": {"max_keys": 5000},
                        **limited("5/hour")})
        settings = str(gateway.wait_for_event("config.restart_needed")["settings"])
        for name in "listen", "workers", "store":
            self.assertIn(name, settings)
        self.assertEqual(gateway.ask().quota, (5, 4))

    def test_an_unchanged_file_needs_no_restart(self):
        gateway = self.gateway()
        gateway.reload()
        self.assertEqual(gateway.named("config.restart_needed"), [])

    def test_warnings_are_logged(self):
        gateway = self.gateway()
        gateway.reload({"http": {"trusted_proxies": ["10.0.0.300"]}})
        self.assertIn("10.0.0.300", " ".join(event["message"] for event in gateway.named("config.warning")))

    def test_upstream_trust_and_sizes_change_for_an_open_connection(self):
        gateway, other = self.gateway(), self.closing(App())
        client = self.connect(gateway)
        client.ask()
        gateway.reload({"upstream": other.url, "http": {"trusted_proxies": ["127.0.0.1"], "max_body_bytes": 10}})
        client.ask(headers=forwarded_for("203.0.113.7"))
        self.assertEqual([request["X-Real-IP"] for request in other.seen], ["203.0.113.7"])
        self.assertEqual(client.ask("/", "POST", body=b"x" * 11).status, 413)

    def test_flags_still_override_the_file(self):
        other = self.closing(App())
        gateway = self.gateway(flags=["--upstream", other.url])
        gateway.reload()
        gateway.ask()
        self.assertEqual((len(self.app.seen), len(other.seen)), (0, 1))

    def test_reloads_leak_no_descriptors(self):
        gateway = self.gateway({"workers": 1})
        client = self.connect(gateway)
        client.ask()
        before = gateway.open_descriptors()
        for _ in range(20):
            gateway.reload()
            client.ask()
        wait_for(lambda: gateway.open_descriptors() <= before, "return to the old number of descriptors")


class InFlight(Dialogue):
    def test_a_request_finishes_under_the_config_that_admitted_it(self):
        client, app = self.begin(GET + "\r\n", limited("5/hour", "public.share-headers"))
        app.request()
        for _ in range(3):
            self.gate.reload({"workers": 1, "upstream": f"http://127.0.0.1:{self.free_port()}"})
        app.reply(body=b"late")
        answer = client.response()
        self.assertEqual((answer.body, answer.quota, answer["X-Robots-Tag"]), (b"late", (5, 4), "noindex, nofollow"))


class Watch(Case):
    def watching(self, config):
        return self.gateway(config, flags=["--watch"])

    def wait_for_limit(self, gateway, limit):
        wait_for(lambda: gateway.ask().quota[0] == limit, f"limit of {limit}")

    def test_a_write_in_place_of_the_same_size(self):
        gateway = self.watching(limited("5/hour"))
        gateway.config_file.write_text(gateway.config_text(limited("6/hour")))
        self.wait_for_limit(gateway, 6)

    def test_an_editor_that_renames(self):
        gateway = self.watching(limited("5/hour"))
        for limit in 6, 7:
            draft = gateway.config_file.with_suffix(".new")
            draft.write_text(gateway.config_text(limited(f"{limit}/hour")))
            draft.replace(gateway.config_file)
            self.wait_for_limit(gateway, limit)

    def test_a_kubernetes_symlink_swap(self):
        def publish(limit):
            (self.folder / f"..{limit}").mkdir()
            self.file(f"..{limit}/gate.yaml", f"middleware: ['throttle:{limit},60']\n")
            (self.folder / "..data_tmp").symlink_to(f"..{limit}")
            (self.folder / "..data_tmp").replace(self.folder / "..data")

        publish(5)
        (self.folder / "gate.yaml").symlink_to("..data/gate.yaml")
        gateway = self.watching(self.folder / "gate.yaml")
        for limit in 6, 7:
            publish(limit)
            self.wait_for_limit(gateway, limit)

    def test_a_file_that_the_config_names(self):
        proxies = self.file("proxies", "10.0.0.1\n")
        gateway = self.watching({"http": {"trusted_proxies_file": str(proxies)}})
        proxies.write_text("127.0.0.1\n")
        wait_for(lambda: gateway.ask(headers=forwarded_for("203.0.113.7"))
                 and self.app.seen[-1]["X-Real-IP"] == "203.0.113.7", "trust")

    def test_a_missing_file_that_a_rejected_config_names_is_watched_too(self):
        gateway = self.watching(limited("5/hour"))
        config = {"http": {"trusted_proxies_file": str(self.folder / "proxies")}, **limited("6/hour")}
        gateway.config_file.write_text(gateway.config_text(config))
        gateway.wait_for_event("config.rejected")
        self.file("proxies", "10.0.0.1\n")
        self.wait_for_limit(gateway, 6)

    def test_a_bad_file_is_reported_once_and_its_repair_is_taken(self):
        gateway = self.watching(limited("5/hour"))
        self.file("draft", "{[").replace(gateway.config_file)
        gateway.wait_for_event("config.rejected")
        time.sleep(1)  # several polls
        self.assertEqual(len(gateway.named("config.rejected")), 1)
        gateway.config_file.write_text(gateway.config_text(limited("6/hour")))
        self.wait_for_limit(gateway, 6)
