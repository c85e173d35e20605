"""Limits are exact across workers. These also run under ThreadSanitizer."""

import contextlib
import threading

from support import Case, bearer, in_parallel, limited, route, routes, tally

CONTENDERS = 32


def rush(gateway, ask, peer="127.0.0.1"):
    """Connects every contender, then lets them all ask at once."""
    start = threading.Barrier(CONTENDERS)

    def contend(number):
        with contextlib.closing(gateway.connect(peer)) as client:
            start.wait(20)
            return ask(client, number)
    return in_parallel(contend, range(CONTENDERS))


class Contention(Case):
    def test_one_of_32_contenders_is_admitted(self):
        gateway = self.gateway({**limited("1/hour"), "workers": 4})
        for peer in range(2, 22):
            self.assertEqual(tally(rush(gateway, lambda client, _: client.ask(), f"127.0.0.{peer}")), {200: 1, 429: 31})
        self.assertEqual(len(self.app.seen), 20)

    def test_every_remaining_is_handed_out_once_whatever_the_order_of_the_chain(self):
        config = routes(route("/0", "a", "b"), route("/1", "b", "a"), a=["200/hour", "900/day"], b="900/hour")
        gateway = self.gateway({**config, "workers": 4})
        rounds = rush(gateway, lambda client, n: [client.ask(f"/{n % 2}") for _ in range(10)])
        admitted = [answer.quota for answers in rounds for answer in answers if answer.status == 200]
        self.assertEqual(sorted(admitted), [(200, remaining) for remaining in range(200)])

    def test_invented_tokens_get_no_more_than_their_address(self):
        gateway = self.gateway({**limited("5/hour", key="{token}"), "workers": 4})
        answers = rush(gateway, lambda client, n: client.ask(headers={**bearer(n), "X-Answer": 401}))
        self.assertEqual(tally(answers), {401: 5, 429: 27})

    def test_a_token_proven_on_one_worker_gets_its_whole_budget_on_all(self):
        gateway = self.gateway({**limited("9/hour", key="{token}"), "workers": 4})
        gateway.ask(headers=bearer("real"))
        gateway.statuses(9)
        self.assertEqual(tally(rush(gateway, lambda client, _: client.ask(headers=bearer("real")))), {200: 8, 429: 24})
