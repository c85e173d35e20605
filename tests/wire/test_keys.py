"""Which requests share a counter, and why invented tokens mint no budget."""

from support import Case, Dialogue, bearer, limited, route, routes, tally

BY_TOKEN = {"limit": "3/min", "key": ["tok:{token}", "{ip}"]}


def invented(token):
    return {**bearer(token), "X-Answer": 401}


class Placeholders(Case):
    def assert_counters(self, config, *counters):
        """Each counter is a list of ways to ask. Those of one list share a count, and no two lists do."""
        gateway = self.gateway(config)
        for requests in counters:
            for spent, request in enumerate(requests, 1):
                self.assertEqual(gateway.ask(**request).quota, (99, 99 - spent), request)

    def test_plain_text_is_one_counter_for_everybody(self):
        self.assert_counters(limited("99/hour", key="global"), [{"peer": "127.0.0.2"}, {"peer": "127.0.0.3"}])

    def test_param_is_decoded_once(self):
        self.assert_counters(routes(route("/{id}", "b"), b={"limit": "99/hour", "key": "{param.id}"}),
                             [{"target": "/abc"}, {"target": "/%61bc/", "peer": "127.0.0.2"}],
                             [{"target": "/ABC"}], [{"target": "/%2561bc"}],
                             [{"target": "/a+b"}], [{"target": "/a%20b"}])

    def test_header_has_no_value_when_it_occurs_twice(self):
        self.assert_counters(limited("99/hour", key="{header.X-Key}"),
                             [{"headers": {"X-Key": "a"}}, {"headers": {"x-key": "a"}, "peer": "127.0.0.2"}],
                             [{}, {"headers": [("X-Key", "a"), ("X-Key", "b")]},
                              {"headers": {"X-Key": "c", "X_Key": "d"}}],
                             [{"headers": {"X-Key": "127.0.0.1"}}])

    def test_query_is_read_as_php_reads_it(self):
        self.assert_counters(limited("99/hour", key="{query.api_key}"),
                             [{"target": "/?api_key=a+b"}, {"target": "/?x=1&api%5Fkey=a%20b"},
                              {"target": "/?api.key=a+b"}],
                             [{}, {"target": "/?api_key=c&api_key=d"}, {"target": "/?api_key=e&api.key=f"}])

    def test_cookie(self):
        self.assert_counters(limited("99/hour", key="{cookie.sid}"),
                             [{"headers": {"Cookie": "sid=a"}}, {"headers": {"Cookie": "x=1; sid=%61"}}],
                             [{}, {"headers": {"Cookie": "xsid=a"}}, {"headers": {"Cookie": "sid=b; sid=c"}}])

    def test_long_values_differ_by_their_last_byte(self):
        first, second = ({"headers": {"A": "v" * 20_000 + last}} for last in "12")
        self.assert_counters(limited("99/hour", key="{header.A}"), [first, first], [second])

    def test_the_first_complete_template_wins_and_templates_never_share(self):
        self.assert_counters(limited("99/hour", key=["{header.A}:{header.B}", "{header.A}", "{header.B}"]),
                             [{"headers": {"A": "x", "B": "y"}}],
                             [{"headers": {"A": "x:y"}}], [{"headers": {"B": "x:y"}}])

    def test_a_token_has_one_key_however_it_is_spelled(self):
        spellings = ["Bearer 7|secret", "bearer 007|secret", "Bearer secret,1", "Bearer x BEARER secret"]
        self.assert_counters(limited("99/hour", key="{token}"),
                             [{"headers": {"Authorization": spelling}} for spelling in spellings],
                             [{"headers": bearer("7|Secret")}],
                             [{}, {"headers": {"Authorization": "Basic c2VjcmV0"}}])


class InventedTokens(Case):
    def test_share_their_addresss_budget_with_anonymous_requests(self):
        gateway = self.gateway(limited(**BY_TOKEN))
        self.assertEqual(tally(gateway.ask(headers=invented(n)) for n in range(9)), {401: 3, 429: 6})
        self.assertEqual([gateway.ask().status, gateway.ask(headers=invented("x"), peer="127.0.0.2").status], [429, 401])

    def test_real_tokens_each_get_their_whole_budget_and_cost_the_address_nothing(self):
        gateway = self.gateway(limited(**BY_TOKEN))
        for token in range(5):
            answers = [gateway.ask(headers=bearer(token)) for _ in range(4)]
            self.assertEqual([(a.status, a.quota[1]) for a in answers], [(200, 2), (200, 1), (200, 0), (429, 0)])
        self.assertEqual(gateway.ask().quota, (3, 2))

    def test_only_2xx_and_304_prove_a_token_and_not_for_options(self):
        gateway = self.gateway(limited(**BY_TOKEN))
        cases = [("GET", 204, 200), ("GET", 304, 200), ("GET", 302, 429), ("GET", 404, 429), ("GET", 500, 429),
                 ("OPTIONS", 200, 429)]
        gateway.statuses(3)
        for number, (method, status, then) in enumerate(cases, 2):
            gateway.ask("/", method, {**bearer(number), "X-Answer": status}, peer=f"127.0.0.{number}")
            self.assertEqual(gateway.ask(headers=bearer(number)).status, then, (method, status))

    def test_proof_outlives_the_window_and_ends_with_an_invalid_status(self):
        gateway = self.gateway(limited(**BY_TOKEN), clock=True)
        gateway.ask(headers=bearer("real"))
        gateway.clock.set(61)
        gateway.statuses(3)
        self.assertEqual([gateway.ask(headers=h).status for h in (bearer("real"), invented("real"), bearer("real"))],
                         [200, 401, 429])

    def test_proof_is_per_bucket(self):
        gateway = self.gateway(routes(route("/a", "a"), route("/b", "b"), a=BY_TOKEN, b=BY_TOKEN))
        gateway.ask("/a", headers=bearer("real"))
        gateway.statuses(3, "/b")
        self.assertEqual(gateway.ask("/b", headers=bearer("real")).status, 429)

    def test_the_unit_comes_back_when_the_tokens_own_counter_refuses(self):
        gateway = self.gateway(limited(**BY_TOKEN))
        gateway.statuses(3, headers=invented("x"), peer="127.0.0.2")
        self.assertEqual(gateway.statuses(4, headers=invented("x")), [429] * 4)
        self.assertEqual(gateway.ask().quota, (3, 2))

    def test_a_unit_given_back_leaves_no_open_window(self):
        gateway = self.gateway(limited(**BY_TOKEN), clock=True)
        gateway.ask(headers=bearer("real"))
        gateway.clock.set(30)
        gateway.statuses(3)
        self.assertEqual(gateway.ask()["Retry-After"], "60")

    def test_header_scheme_and_statuses_can_be_changed(self):
        token = {"header": "X-Api-Key", "scheme": "Token", "invalid_statuses": [403]}
        gateway = self.gateway({**limited("9/min", key="{token}"), "identity": {"token": token}})
        gateway.ask(headers={"X-Api-Key": "Token real"})
        gateway.statuses(9)
        answers = [gateway.ask(headers={"X-Api-Key": "Token real", "X-Answer": status}) for status in (401, 403, 200)]
        self.assertEqual([answer.status for answer in answers], [401, 403, 429])


class HeldUnits(Dialogue):
    def test_come_back_before_the_answer_is_sent(self):
        client = self.client(limited("1/hour", key="{token}"))
        client.send_request(headers=bearer("first"))
        app = self.app.accept()
        app.request()
        self.assertEqual(self.gate.ask(headers=bearer("second")).status, 429)
        app.send("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n")
        client.head()
        self.connect(self.gate).send_request(headers=bearer("second"))
        self.assertEqual(self.app.accept().request()["Authorization"], "Bearer second")
