"""A group chooses what a refusal says, which rate fields are shown, and which pages may read them."""

from support import EPOCH, GET, LARAVEL_BODY, SHARE_BODY, Case, limited, route, routes

ORIGIN = "https://app.example"
POLITE = {"content_type": "text/plain", "body": "Wait {retry_after} s"}


def styled(config, **group):
    config["groups"][0].update(group)
    return config


def refusing_with(response, *before):
    return {"responses": {"own": response}, **styled(limited("1/min", *before), deny_response="own")}


def ietf(answer):
    return answer["RateLimit-Policy"], answer["RateLimit"]


def allowed(answer):
    return answer["Access-Control-Allow-Origin"], answer["Access-Control-Allow-Credentials"]


class Responses(Case):
    def spent(self, config):
        gateway = self.gateway(config, clock=True)
        gateway.ask()
        gateway.clock.set(19)
        return gateway

    def test_status_type_body_and_headers_with_the_four_rate_headers(self):
        answer = self.spent(refusing_with({
            "status": 503, "content_type": "application/problem+json", "headers": {"X-Wait": "{retry_after}s"},
            "body": '{"wait":{retry_after},"of":{"n":{limit},"s":{window}},"at":{reset}}'})).ask()
        self.assertEqual((answer.status, answer["Content-Type"], answer["X-Wait"]),
                         (503, "application/problem+json", "41s"))
        self.assertEqual(answer.body, b'{"wait":41,"of":{"n":1,"s":60},"at":%d}' % (EPOCH + 60))
        self.assertEqual(answer.rate_headers, {"X-RateLimit-Limit": "1", "X-RateLimit-Remaining": "0",
                                               "Retry-After": "41", "X-RateLimit-Reset": str(EPOCH + 60)})

    def test_html_goes_to_clients_that_prefer_it(self):
        gateway = self.spent(refusing_with({**POLITE, "html": "<style>p{margin:0}</style><p>{retry_after}"}))
        page, text = ("text/html", b"<style>p{margin:0}</style><p>41"), ("text/plain", b"Wait 41 s")
        for accept, expected in [("text/html,application/xhtml+xml,*/*;q=0.8", page), ("TEXT/HTML", page),
                                 ("text/plain;q=0.5, text/html", page), ("*/*", text), (None, text), (";;,q=", text),
                                 ("text/html;q=0", text), ("text/plain, text/html;q=0.9", text)]:
            with self.subTest(accept):
                answer = gateway.ask(headers={"Accept": accept} if accept else {})
                self.assertEqual((answer["Content-Type"].split(";")[0], answer.body), expected)

    def test_a_refusal_is_not_cached_unless_its_headers_say_so(self):
        for headers, expected in ({}, "no-cache, private"), ({"cache-control": "max-age=1"}, "max-age=1"):
            self.assertEqual(self.spent(refusing_with({**POLITE, "headers": headers})).ask()["Cache-Control"], expected)

    def test_head_and_bodiless_statuses_keep_the_connection_in_step(self):
        for response, method in (POLITE, "HEAD"), ({"status": 204}, "GET"), ({"status": 403}, "GET"):
            client = self.connect(self.spent(refusing_with(response)))
            self.assertEqual([client.ask("/", method).status for _ in range(2)], [response.get("status", 429)] * 2)

    def test_the_built_in_ones(self):
        for name, body in ("laravel", LARAVEL_BODY), ("public-share", SHARE_BODY):
            answer = self.spent(styled(limited("1/min"), deny_response=name)).ask(headers={"Accept": "text/html"})
            self.assertEqual((answer.status, answer["Content-Type"], answer.body), (429, "application/json", body))

    def test_share_headers_win_over_a_responses_own(self):
        own = {**POLITE, "headers": {"Cache-Control": "public", "X-Robots-Tag": "all"}}
        answer = self.spent(refusing_with(own, "public.share-headers")).ask()
        self.assertEqual((answer["Cache-Control"], answer["X-Robots-Tag"]), ("private, no-store", "noindex, nofollow"))

    def test_the_apps_own_429_is_left_alone(self):
        answer = self.gateway(refusing_with(POLITE)).ask(headers={"X-Answer": 429})
        self.assertEqual((answer.status, answer.body), (429, b"ok"))


class RateFields(Case):
    def test_each_choice_shows_its_fields_and_a_refusal_always_says_when(self):
        for choice in "laravel", "ietf", "both", "none":
            shown = choice in ("laravel", "both"), choice in ("ietf", "both")
            gateway = self.gateway(styled(limited("1/min"), rate_headers=choice), clock=True)
            for retry_after in None, "60":
                with self.subTest(choice, retry_after=retry_after):
                    answer = gateway.ask()
                    self.assertEqual((answer.quota is not None, answer["RateLimit"] is not None), shown)
                    self.assertEqual(answer["Retry-After"], retry_after)

    def test_one_item_a_limit(self):
        gateway = self.gateway(styled(routes(route("/", "api", "auth"), api="9/min", auth=["2/min", "50/hour"]),
                                      rate_headers="ietf"), clock=True)
        policy = '"api";q=9;w=60, "auth-60";q=2;w=60, "auth-3600";q=50;w=3600'
        gateway.ask()
        gateway.clock.set(19)
        self.assertEqual(ietf(gateway.ask()), (policy, '"api";r=7;t=41, "auth-60";r=0;t=41, "auth-3600";r=48;t=3581'))
        self.assertEqual(ietf(gateway.ask()), (policy, '"api";r=6;t=41, "auth-60";r=0;t=41, "auth-3600";r=48;t=3581'))

    def test_a_locked_key_waits_for_the_lock(self):
        gateway = self.gateway(styled(limited("1/min", lockout={"after": "1/min", "for": "1h"}), rate_headers="ietf"),
                               clock=True)
        gateway.statuses(2)
        gateway.clock.set(100)
        self.assertEqual(gateway.ask()["RateLimit"], '"b";r=0;t=3500')

    def test_the_gateways_own_error_has_them(self):
        gateway = self.gateway(styled(limited("5/min"), rate_headers="ietf"), clock=True,
                               upstream=f"http://127.0.0.1:{self.free_port()}")
        answer = gateway.ask()
        self.assertEqual((answer.status, ietf(answer)), (502, ('"b";q=5;w=60', '"b";r=4;t=60')))

    def test_the_apps_own_fields_stay(self):
        self.app.answer = {"headers": {"RateLimit": '"app";r=1;t=2', "X-RateLimit-Limit": 70,
                                       "X-RateLimit-Remaining": 69}}
        answer = self.gateway(styled(limited("5/min"), rate_headers="ietf"), clock=True).ask()
        self.assertEqual((answer["RateLimit"], answer.quota), ('"app";r=1;t=2, "b";r=4;t=60', (70, 69)))


class Cors(Case):
    def allowing(self, origins=ORIGIN, credentials=False, **options):
        config = styled(limited("1/hour"), rate_headers="both", cors={"origins": origins, "credentials": credentials})
        return self.gateway({**config, "http": {"max_body_bytes": 10}}, **options)

    def test_a_listed_page_can_read_a_refusal(self):
        gateway = self.allowing(credentials=True)
        admitted, refused = (gateway.ask(headers={"Origin": ORIGIN}) for _ in range(2))
        self.assertIsNone(admitted["Access-Control-Allow-Origin"])
        self.assertEqual((allowed(refused), refused["Vary"]), ((ORIGIN, "true"), "Origin"))
        self.assertCountEqual(refused["Access-Control-Expose-Headers"].split(", "),
                              [*refused.rate_headers, "RateLimit", "RateLimit-Policy"])

    def test_no_other_page_can(self):
        gateway = self.allowing()
        gateway.ask()
        for origin in None, "null", "*", "http://app.example", ORIGIN + ".other.test", ORIGIN + ":8443":
            answer = gateway.ask(headers={"Origin": origin} if origin else {})
            self.assertEqual((answer.status, allowed(answer)), (429, (None, None)))

    def test_a_star_lists_every_page(self):
        gateway = self.allowing("*")
        gateway.ask()
        answer = gateway.ask(headers={"Origin": ORIGIN})
        self.assertEqual(allowed(answer), ("*", None))

    def test_the_gateways_errors_can_be_read_too(self):
        gateway = self.allowing(upstream=f"http://127.0.0.1:{self.free_port()}")
        for body, status in (b"x" * 11, 413), (b"", 502):
            answer = gateway.ask("/", "POST", {"Origin": ORIGIN}, body)
            self.assertEqual((answer.status, answer["Access-Control-Allow-Origin"]), (status, ORIGIN))

    def test_a_groups_cors_replaces_its_responses_own(self):
        own = {"headers": {"access-control-allow-origin": "*", "Access-Control-Allow-Credentials": "true"}}
        for group, expected in ({}, ("*", "true")), ({"cors": {"origins": ORIGIN}}, (ORIGIN, None)):
            gateway = self.gateway(styled(refusing_with(own), **group), clock=True)
            gateway.ask()
            self.assertEqual(allowed(gateway.ask(headers={"Origin": ORIGIN})), expected)

    def test_a_drop_can_be_read_too(self):
        gateway = self.gateway(styled(limited("1/hour", on_deny="drop"), cors={"origins": ORIGIN}))
        gateway.ask()
        answer = gateway.ask(headers={"Origin": ORIGIN})
        self.assertEqual((answer.status, answer["Access-Control-Allow-Origin"]), (204, ORIGIN))

    def test_an_unreadable_request_does_not_get_the_origin_of_the_one_before(self):
        client = self.connect(self.allowing())
        client.ask(headers={"Origin": ORIGIN})
        client.send(GET + "no colon\r\n\r\n")
        answer = client.response()
        self.assertEqual((answer.status, answer["Access-Control-Allow-Origin"]), (400, None))

    def test_the_app_answers_a_preflight_even_when_the_budget_is_spent(self):
        gateway = self.allowing()
        gateway.ask()
        answer = gateway.ask("/", "OPTIONS", {"Origin": ORIGIN, "Access-Control-Request-Method": "PUT"})
        self.assertEqual((answer.status, self.app.seen[-1].method), (200, "OPTIONS"))
