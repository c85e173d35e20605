"""A request that two parsers could read differently gets a 4xx, closes its connection and never reaches the app."""

from support import CHUNKED, GET, POST, Case, chunk

END = chunk("")


def request_line(line):
    return line + "\r\nHost: app.test\r\n\r\n"


class Refused(Case):
    def assert_refused(self, statuses, *requests, config=None):
        gateway = self.gateway(config)
        for request in requests:
            with self.subTest(request[:120]):
                client = self.connect(gateway)
                client.send(request)
                self.assert_own_answer(client.response(), *statuses)
                self.assertTrue(client.at_end())
                client.close()
        self.assertEqual(gateway.ask("/still-serving").status, 200)
        self.assertEqual([request.target for request in self.app.seen], ["/still-serving"])

    def test_bad_lengths(self):
        lengths = ["", "-1", "+1", "0x1", "1 1", "1, 2", "1\r\nContent-Length: 2", "9" * 30]
        self.assert_refused([400], *(POST + f"Content-Length: {length}\r\n\r\nab" for length in lengths))

    def test_two_framings(self):
        self.assert_refused([400],
                            POST + "Content-Length: 5\r\n" + CHUNKED + END,
                            POST + "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n" + END,
                            POST.replace("1.1", "1.0") + CHUNKED + END)

    def test_codings_that_do_not_end_in_one_chunked(self):
        codings = ["gzip", "identity", "", "xchunked", "chunked, gzip", "chunked, chunked",
                   "chunked\r\nTransfer-Encoding: gzip", "gzip\r\nContent-Length: 5"]
        self.assert_refused([400, 501], *(POST + f"Transfer-Encoding: {c}\r\n\r\n{END}{GET}\r\n" for c in codings))

    def test_an_unknown_coding(self):
        self.assert_refused([501], POST + "Transfer-Encoding: brotli, chunked\r\n\r\n" + END)

    def test_bad_chunks(self):
        bodies = ["zz\r\n", "-1\r\n", "0x1\r\na\r\n", "\r\n", "1\na\r\n", "1;a\nb\r\na\r\n", "1\r\nabc\r\n",
                  "1" + "0" * 20 + "\r\n"]
        self.assert_refused([400], *(POST + CHUNKED + body + END for body in bodies))

    def test_endless_chunk_lines_and_trailers(self):
        self.assert_refused([400, 413, 431],
                            POST + CHUNKED + "1;" + "e" * 200_000,
                            POST + CHUNKED + "0\r\n" + "X-Trailer: t\r\n" * 20_000)

    def test_bad_request_lines(self):
        lines = ["GET  / HTTP/1.1", "GET /a b HTTP/1.1", "G@T / HTTP/1.1", "GET / http/1.1", "GET /\0 HTTP/1.1",
                 "GET relative HTTP/1.1", "GET * HTTP/1.1"]
        self.assert_refused([400], "GET /\r\n", "\x16\x03\x01\x02\x00\x01", *map(request_line, lines))

    def test_bad_fields(self):
        fields = ["X-A : b", ": b", "no colon", "X-A: a\0b", "X-A: a\rb", "X\xe9: b"]
        self.assert_refused([400], *(GET + field + "\r\n\r\n" for field in fields))

    def test_bad_hosts(self):
        hosts = ["a b", "a/b", "user@a", "a:port", "[::1", "a\r\nHost: a"]
        self.assert_refused([400], "GET / HTTP/1.1\r\n\r\n", *(f"GET / HTTP/1.1\r\nHost: {h}\r\n\r\n" for h in hosts))

    def test_an_absolute_target_that_contradicts_host(self):
        self.assert_refused([400], request_line("GET http://other.test/ HTTP/1.1"))

    def test_a_target_over_8_kib(self):
        self.assert_refused([414], request_line(f"GET /{'a' * 8192} HTTP/1.1"), "GET /" + "a" * 100_000)

    def test_a_head_over_32_kib_or_100_fields(self):
        self.assert_refused([431],
                            GET + f"X-A: {'v' * 33_000}\r\n\r\n",
                            GET + f"X-A: {'v' * 1000}\r\n" * 40,
                            GET + "X-A: b\r\n" * 100 + "\r\n")

    def test_a_head_over_max_header_bytes(self):
        self.assert_refused([431], GET + f"X-A: {'v' * 2048}\r\n\r\n", config={"http": {"max_header_bytes": "2KiB"}})

    def test_a_body_over_1_gib(self):
        self.assert_refused([413], POST + f"Content-Length: {2**30 + 1}\r\n\r\n")


class Accepted(Case):
    def test_requests_at_the_limits(self):
        client = self.connect(self.gateway())
        for request in [request_line(f"GET /{'a' * 8191} HTTP/1.1"), GET + "X-A: b\r\n" * 99 + "\r\n",
                        GET + f"Cookie: {'v' * 32_000}\r\n\r\n"]:
            client.send(request)
            self.assertEqual(client.response().status, 200, request[:60])

    def test_unusual_but_valid_requests(self):
        client = self.connect(self.gateway())
        for request in ["\r\n" + GET + "\r\n", request_line("OPTIONS * HTTP/1.1"), request_line("PURGE / HTTP/1.1"),
                        "GET / HTTP/1.1\r\nhOsT:[::1]:80\r\n\r\n", POST + "\r\n",
                        POST + "transfer-encoding:\tCHUNKED \r\n\r\n" + END]:
            client.send(request)
            self.assertEqual(client.response().status, 200, request)

    def test_a_folded_field_is_refused_or_unfolded(self):
        client = self.connect(self.gateway())
        client.send(GET + "X-A: one\r\n two\r\n\r\n")
        outcome = client.response().status, [request["X-A"].split() for request in self.app.seen]
        self.assertIn(outcome, [(400, []), (200, [["one", "two"]])])
