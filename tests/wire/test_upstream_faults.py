"""An app that is down, breaks or speaks nonsense costs a 502, and only safe requests are sent twice."""

from support import CHUNKED, GET, OK, Dialogue, limited, reserved_port


class Faults(Dialogue):
    def test_an_app_that_is_down_is_502_with_the_quota_and_no_internals(self):
        port = self.enterContext(reserved_port())
        answer = self.gateway(limited("5/hour"), upstream=f"http://127.0.0.1:{port}").ask()
        self.assert_own_answer(answer, 502)
        self.assertEqual(answer.quota, (5, 4))
        self.assertNotRegex(answer.body.decode(), rf"127\.0|{port}")

    def test_nonsense_is_502(self):
        gateway = self.gateway()
        for nonsense in [
            "",
            "SSH-2.0-OpenSSH\r\n\r\n",
            "HTTP/1.1 20 OK\r\n\r\n",
            OK + "Content-Le",
            OK + "Bad Name: 1\r\n\r\n",
            OK + "X-A: a\0b\r\n\r\n",
            OK + "Content-Length: -1\r\n\r\n",
            OK + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nok",
            OK + "Content-Length: 5\r\n" + CHUNKED + "0\r\n\r\n",
            OK + "X-Large: 1234567890\r\n" * 20_000 + "\r\n",
        ]:
            with self.subTest(nonsense[:70]):
                client = self.connect(gateway)
                client.send_request()
                app = self.app.accept()
                app.request()
                self.meanwhile(lambda app=app, nonsense=nonsense: (app.send(nonsense), app.finish_sending()))
                self.assert_own_answer(client.response(), 502)


class Retries(Dialogue):
    def setUp(self):
        super().setUp()
        self.caller, self.reused = self.begin(GET + "\r\n", limited("10/hour"))
        self.reused.request()
        self.reused.reply()
        self.caller.response()

    def dies_unanswered(self, *request):
        self.caller.send_request(*request)
        self.reused.request()
        self.reused.close()

    def assert_502_and_no_retry(self):
        self.assert_own_answer(self.caller.response(), 502)
        self.assertFalse(self.app.has_caller())

    def test_a_get_is_sent_again_uncharged(self):
        self.dies_unanswered("/again")
        app = self.app.accept()
        self.assertEqual(app.request().target, "/again")
        app.reply()
        answer = self.caller.response()
        self.assertEqual((answer.status, answer.quota), (200, (10, 8)))

    def test_a_put_is_sent_again_with_its_body(self):
        self.dies_unanswered("/", "PUT", {}, b"content")
        self.assertEqual(self.app.accept().request().body, b"content")

    def test_only_once(self):
        self.dies_unanswered("/")
        app = self.app.accept()
        app.request()
        app.close()
        self.assert_502_and_no_retry()

    def test_never_a_post(self):
        self.dies_unanswered("/", "POST")
        self.assert_502_and_no_retry()

    def test_never_a_patch(self):
        self.dies_unanswered("/", "PATCH", {}, b"change")
        self.assert_502_and_no_retry()

    def test_not_once_the_answer_has_begun(self):
        self.caller.send_request()
        self.reused.request()
        self.reused.send("HTTP/1.1 2")
        self.reused.close()
        self.assert_502_and_no_retry()

    def test_a_connection_that_closed_while_idle_does_not_cost_a_post(self):
        self.reused.close()
        self.caller.send_request("/", "POST", {}, b"order")
        self.assertEqual(self.app.accept().request().body, b"order")
