"""Every random spelling that Go's net/http routes to a handler pays that handler's buckets. Run by scripts/test-go."""

import subprocess
import tempfile
from pathlib import Path

from support.differential import ROUTES_OF_ANY_APP, DifferentialCase
from support.servers import nginx_proxy, serving


class Spellings(DifferentialCase):
    cases = 3000

    @classmethod
    def setUpClass(cls):
        cls.program = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "app")
        subprocess.run(["go", "build", "-buildvcs=false", "-o", cls.program], cwd=Path(__file__).parent, check=True)

    def setUp(self):
        super().setUp()
        self.port = self.free_port()
        self.enterContext(serving([self.program, f"127.0.0.1:{self.port}", *ROUTES_OF_ANY_APP], self.port))

    def test_directly(self):
        self.assert_handlers_are_paid(self.port, ROUTES_OF_ANY_APP)

    def test_behind_nginx(self):
        self.assert_handlers_are_paid(self.enterContext(nginx_proxy(self.port)), ROUTES_OF_ANY_APP)

    def test_behind_nginx_that_keeps_doubled_slashes(self):
        self.assert_handlers_are_paid(self.enterContext(nginx_proxy(self.port, merge_slashes="off")), ROUTES_OF_ANY_APP)
