"""Keep-alive, pipelining and closing, on both sides."""

import contextlib

from support import CHUNKED, GET, OK, POST, Case, Dialogue, chunk, limited, wait_for


class KeepAlive(Dialogue):
    def test_both_connections_carry_the_next_request(self):
        client, app = self.begin(GET + "\r\n")
        for number in range(20):
            app.request()
            app.reply(body=b"%d" % number)
            self.assertEqual(client.response().body, b"%d" % number)
            client.send(GET + "\r\n")
        self.assertFalse(self.app.has_caller())

    def test_a_client_that_asks_to_close_does_not_cost_the_upstream_connection(self):
        client, app = self.begin(GET + "Connection: close\r\n\r\n")
        self.assertNotEqual(app.request()["Connection"], "close")
        app.reply()
        self.assertEqual(client.response()["Connection"], "close")
        self.assertTrue(client.at_end())
        self.connect(self.gate).send_request("/next")
        self.assertEqual(app.request().target, "/next")

    def test_an_app_that_asks_to_close_does_not_cost_the_client_connection(self):
        client, app = self.begin(GET + "\r\n")
        app.request()
        app.reply(headers={"Connection": "close"})
        self.assertNotEqual(client.response()["Connection"], "close")
        client.send_request("/next")
        self.assertEqual(self.app.accept().request().target, "/next")

    def test_bytes_after_an_answer_never_become_the_next_answer(self):
        client, app = self.begin(GET + "\r\n")
        app.request()
        app.send(OK + "Content-Length: 2\r\n\r\nok" + OK + "Content-Length: 5\r\n\r\nstale")
        self.assertEqual(client.response().body, b"ok")
        client.send_request()
        app = self.app.accept()
        app.request()
        app.reply(body=b"fresh")
        self.assertEqual(client.response().body, b"fresh")


class Http10(Dialogue):
    def test_needs_no_host_and_closes_by_default(self):
        client, app = self.begin("GET / HTTP/1.0\r\n\r\n")
        request = app.request()
        self.assertTrue(request.start.endswith("1.0") or request["Host"] is not None, request)
        app.reply()
        self.assertEqual(client.response().body, b"ok")
        self.assertTrue(client.at_end())

    def test_may_ask_for_keep_alive(self):
        request = "GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"
        client, app = self.begin(request)
        app.request()
        app.reply()
        self.assertEqual(client.response()["Connection"].lower(), "keep-alive")
        client.send(request)
        self.assertEqual(app.request().target, "/")

    def test_gets_no_chunks(self):
        client, app = self.begin("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
        app.request()
        app.send(OK + CHUNKED + chunk("o") + chunk("k") + chunk(""))
        answer = client.response()
        self.assertEqual((answer.body, answer["Transfer-Encoding"]), (b"ok", None))


class Pipelining(Case):
    def test_each_request_is_charged_and_answered_in_order(self):
        client = self.connect(self.gateway(limited("3/hour")))
        client.send(POST + "Content-Length: 1\r\n\r\na" + POST + CHUNKED + chunk("b") + chunk("") + GET + "\r\n"
                    + (POST + "Content-Length: 1\r\n\r\nx") * 2)
        answers = [client.response() for _ in range(5)]
        self.assertEqual([(a.status, a.quota[1]) for a in answers], [(200, 2), (200, 1), (200, 0), (429, 0), (429, 0)])
        self.assertEqual([request.body for request in self.app.seen], [b"a", b"b", b""])

    def test_more_requests_than_a_buffer_holds(self):
        client, targets = self.connect(self.gateway()), [f"/{n}/{'x' * 300}" for n in range(500)]
        self.meanwhile(client.send, "".join(f"GET {target} HTTP/1.1\r\nHost: a\r\n\r\n" for target in targets))
        self.assertEqual({client.response().status for _ in targets}, {200})
        self.assertEqual([request.target for request in self.app.seen], targets)

    def test_nothing_is_served_after_connection_close(self):
        client = self.connect(self.gateway())
        client.send(GET + "Connection: close\r\n\r\n" + GET + "\r\n")
        self.assertEqual(client.response().status, 200)
        self.assertTrue(client.at_end())
        self.assertEqual(len(self.app.seen), 1)

    def test_a_good_request_is_answered_before_the_bad_one_behind_it(self):
        client = self.connect(self.gateway())
        client.send(GET + "\r\n" + "nonsense\r\n\r\n")
        self.assertEqual([client.response().status for _ in range(2)], [200, 400])

    def test_a_client_that_half_closes_gets_all_its_answers(self):
        client = self.connect(self.gateway())
        client.send(GET + "\r\n" + POST + "Content-Length: 2\r\n\r\nab")
        client.finish_sending()
        self.assertEqual([client.response().body for _ in range(2)], [b"ok", b"ok"])
        self.assertTrue(client.at_end())


class Leaving(Case):
    def test_clients_that_vanish_at_any_byte_leave_nothing_open(self):
        gateway, request = self.gateway({"workers": 1}), POST + CHUNKED + chunk("abc")
        self.connect(gateway).ask()
        before = gateway.open_descriptors()
        for length in range(len(request) + 1):
            with contextlib.closing(gateway.connect()) as client:
                client.send(request[:length])
                if length % 2:
                    client.reset()
        self.assertEqual(gateway.ask().status, 200)
        wait_for(lambda: gateway.open_descriptors() <= before + 1, "release of the sockets")
        self.assertEqual([request.method for request in self.app.seen], ["GET", "GET"])
