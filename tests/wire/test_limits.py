"""Windows, stacking, and what a client reads in an answer."""

import gzip

from support import EPOCH, LARAVEL_BODY, SHARE_BODY, Case, limited, route, routes

SHARED = limited("2/hour", "public.share-headers")


class Windows(Case):
    def test_a_refusal_is_laravels(self):
        gateway = self.gateway(limited("1/min"), clock=True)
        gateway.clock.set(0.9)
        self.assertEqual(gateway.ask().rate_headers, {"X-RateLimit-Limit": "1", "X-RateLimit-Remaining": "0"})
        gateway.clock.set(20.5)
        refusal = gateway.ask(headers={"Accept": "text/html"})
        self.assertEqual((refusal.start, refusal["Content-Type"], refusal["Cache-Control"], refusal.body),
                         ("HTTP/1.1 429 Too Many Requests", "application/json", "no-cache, private", LARAVEL_BODY))
        self.assertEqual(refusal.rate_headers, {"X-RateLimit-Limit": "1", "X-RateLimit-Remaining": "0",
                                                "Retry-After": "40", "X-RateLimit-Reset": str(EPOCH + 60)})

    def test_refusals_do_not_extend_the_window(self):
        gateway = self.gateway(limited("1/min"), clock=True)
        client = self.connect(gateway)
        for seconds, wait in [(7.9, None), (37, "30"), (66.999, "1"), (67, None), (67, "60")]:
            gateway.clock.set(seconds)
            self.assertEqual(client.ask()["Retry-After"], wait, seconds)

    def test_the_limits_of_a_bucket_go_together_and_report_the_longest_wait(self):
        gateway = self.gateway(limited(["1/min", "2/hour"]), clock=True)
        self.assertEqual(gateway.statuses(4), [200, 429, 429, 429])
        gateway.clock.set(60)
        self.assertEqual([gateway.ask()["Retry-After"] for _ in range(2)], [None, "3540"])

    def test_earlier_throttles_stay_charged_and_later_ones_are_spared(self):
        gateway = self.gateway(routes(route("/all", "a", "b", "c"), route("/a", "a"), route("/c", "c"),
                                      a="9/hour", b="1/hour", c="9/hour"))
        self.assertEqual(gateway.statuses(3, "/all"), [200, 429, 429])
        self.assertEqual([gateway.ask("/a").quota, gateway.ask("/c").quota], [(9, 5), (9, 7)])

    def test_inline_throttles_share_one_counter_whatever_the_route_or_host(self):
        gateway = self.gateway(routes(route("/a", "5,1"), route("/b", "9"), route("/c", "5,1,own"), route("/d", "404"),
                                      **{"404": "7/hour"}))
        self.assertEqual([gateway.ask(f"/{name}", headers={"Host": name}).quota for name in "abcd"],
                         [(5, 4), (9, 7), (5, 4), (7, 6)])

    def test_unlimited_adds_no_header(self):
        answer = self.gateway(limited("unlimited")).ask()
        self.assertEqual((answer.status, answer.rate_headers), (200, {}))


class TheAppsOwnQuota(Case):
    def test_stays_if_as_low_or_lower(self):
        gateway = self.gateway(limited("10/hour"))
        for theirs, shown in [("9", ("77", "9")), ("9", ("10", "8")), ("0", ("77", "0")), ("many", ("77", "many"))]:
            self.app.answer = {"headers": {"x-ratelimit-limit": 77, "x-ratelimit-remaining": theirs}}
            answer = gateway.ask()
            self.assertEqual((answer["X-RateLimit-Limit"], answer["X-RateLimit-Remaining"]), shown)


class ShareHeaders(Case):
    def test_are_on_the_apps_answer_the_gateways_error_and_the_refusal(self):
        gateway = self.gateway(SHARED)
        self.app.answer = {"headers": {"Cache-Control": "public, max-age=60", "X-Robots-Tag": "all"}}
        answers = [gateway.ask()]
        self.app.close()
        answers += [gateway.ask(), gateway.ask()]
        self.assertEqual([(a.status, a["X-Robots-Tag"], a["Cache-Control"]) for a in answers],
                         [(status, "noindex, nofollow", "private, no-store") for status in (200, 502, 429)])
        self.assertEqual((answers[2].body, len(answers[2].rate_headers)), (SHARE_BODY, 4))

    def test_replace_the_body_of_the_apps_429_and_keep_the_connection_in_step(self):
        client = self.connect(self.gateway(SHARED))
        self.app.answer = {"status": 429, "body": gzip.compress(b"<p>trace</p>" * 9999, 0),
                           "headers": {"Content-Encoding": "gzip", "Content-Type": "text/html", "Retry-After": 7}}
        answer = client.ask()
        self.assertEqual((answer.body, answer["Content-Type"], answer["Content-Encoding"], answer["Retry-After"]),
                         (SHARE_BODY, "application/json", None, "7"))
        self.assertEqual(client.ask(headers={"X-Answer": 200}).body, b"ok")
