"""Every random spelling that real Laravel routes to a handler pays that handler's buckets, under the app's parameters.

PATH_CASES=2500 sends more requests, and PATH_SEED other ones."""

import json

from support.differential import ROUTES_OF_ANY_APP, DifferentialCase
from support.laravel import nginx_with_fpm, php_server
from support.servers import nginx_proxy

ROUTES = [*ROUTES_OF_ANY_APP, "GET /", "GET /@{user}", "GET /reports/{id}.json", "GET /reports/{name}",
          "GET /span/{from}-{to}", "GET /archive/{year?}/{month?}", "GET /export/{name}.{type?}"]
APP = {"ORACLE_ROUTES": json.dumps(ROUTES)}


class Spellings(DifferentialCase):
    cases = 120

    def check(self, server):
        self.assert_handlers_are_paid(self.enterContext(server), ROUTES)

    def test_directly(self):
        self.check(php_server(**APP))

    def test_behind_nginx_with_fpm(self):
        self.check(nginx_with_fpm(**APP))

    def test_with_cached_routes(self):
        self.check(nginx_with_fpm(**APP, ORACLE_ROUTE_CACHE="1"))

    def test_behind_nginx_as_a_proxy(self):
        self.check(nginx_proxy(self.enterContext(php_server(**APP))))
