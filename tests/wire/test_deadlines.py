"""A client cannot hold a connection by sending its head slowly. This waits out the default deadline."""

import select

from support import GET, Case


class HeaderDeadline(Case):
    def test_bounds_the_whole_head_but_not_an_idle_connection(self):
        gateway = self.gateway()
        idle, stalled, trickling = (self.connect(gateway) for _ in range(3))
        idle.ask()
        stalled.send(GET)
        trickling.send(GET + "X-Slow: ")
        for _ in range(40):
            if select.select([trickling.sock], [], [], 0.5)[0]:
                break
            trickling.send("x")
        else:
            self.fail("each byte renewed the deadline")
        for client in stalled, trickling:
            self.assert_own_answer(client.response(), 408)
            self.assertTrue(client.at_end())
        self.assertEqual(idle.ask().status, 200)
