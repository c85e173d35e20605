"""WebSocket is charged once and tunnelled; nothing else escapes from HTTP."""

import random

from support import GET, MIB, Dialogue, limited

UPGRADE = "Connection: Upgrade\r\nUpgrade: websocket\r\n"
HANDSHAKE = GET + UPGRADE + "Sec-WebSocket-Key: a2V5\r\n\r\n"
SWITCH = "HTTP/1.1 101 Switching Protocols\r\n" + UPGRADE + "\r\n"


class WebSocket(Dialogue):
    def tunnel(self, config=None):
        client, app = self.begin(HANDSHAKE, config)
        app.head()
        app.send(SWITCH)
        self.assertEqual(client.head().status, 101)
        return client, app

    def test_the_handshake_passes_both_ways_with_the_quota(self):
        client, app = self.begin(HANDSHAKE, limited("5/hour"))
        request = app.head()
        app.send(SWITCH)
        answer = client.head()
        for message in request, answer:
            self.assertEqual((message["Connection"].lower(), message["Upgrade"]), ("upgrade", "websocket"))
        self.assertEqual((request["Sec-WebSocket-Key"], answer.quota), ("a2V5", (5, 4)))

    def test_frames_are_free_and_a_second_handshake_is_not(self):
        client, app = self.tunnel(limited("1/hour"))
        for _ in range(5):
            client.send("ping")
            app.send(app.take(4).upper())
            self.assertEqual(client.take(4), b"PING")
        second = self.connect(self.gate)
        second.send(HANDSHAKE)
        self.assertEqual(second.response().status, 429)

    def test_bytes_sent_with_either_half_of_the_handshake_arrive(self):
        client, app = self.begin(HANDSHAKE + "early")
        app.head()
        app.send(SWITCH + "hello")
        self.assertEqual((client.head().status, client.take(5), app.take(5)), (101, b"hello", b"early"))

    def test_both_directions_carry_much_at_once(self):
        (client, app), data = self.tunnel(), random.Random(1).randbytes(16 * MIB)
        self.meanwhile(client.send, data)
        self.meanwhile(app.send, data[::-1])
        self.assertTrue(app.take(len(data)) == data and client.take(len(data)) == data[::-1])

    def test_a_half_close_passes_and_the_other_direction_goes_on(self):
        client, app = self.tunnel()
        client.send("bye")
        client.finish_sending()
        self.assertEqual(app.rest(), b"bye")
        app.send("farewell")
        app.close()
        self.assertEqual(client.rest(), b"farewell")

    def test_an_app_that_dies_closes_the_client(self):
        client, app = self.tunnel()
        app.reset()
        self.assertTrue(client.at_end())


class NoTunnel(Dialogue):
    def test_what_follows_a_refused_upgrade_is_still_limited(self):
        client, app = self.begin(HANDSHAKE + GET + "\r\n", limited("1/hour"))
        app.head()
        app.reply(403)
        self.assertEqual([client.response().status for _ in range(2)], [403, 429])

    def test_h2c_is_not_passed_on(self):
        offer = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n"
        client, app = self.begin(GET + offer)
        request = app.request()
        self.assertEqual((request["Upgrade"], request["HTTP2-Settings"]), (None, None))
        app.reply()
        self.assertEqual(client.response().status, 200)

    def test_h2c_is_not_passed_on_beside_websocket(self):
        _, app = self.begin(GET + "Connection: Upgrade\r\nUpgrade: h2c, websocket\r\n\r\n")
        self.assertIn(app.head()["Upgrade"], (None, "websocket"))

    def test_a_switch_that_nobody_asked_for_is_502(self):
        client, app = self.begin(GET + "\r\n")
        app.request()
        app.send(SWITCH)
        self.assert_own_answer(client.response(), 502)
