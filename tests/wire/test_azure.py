"""Azure's managed identity: each host's token endpoint is a mock on loopback, and Redis is real."""

import base64
import json
import re
import subprocess
import time
from urllib.parse import parse_qsl, urlsplit

from support.apps import App
from support.case import Case
from support.configs import limited
from support.gateway import Gateway
from support.ports import listening
from support.tls import authority, certificate
from support.waiting import PATIENCE, wait_for

RESOURCE = "https://redis.azure.com"


def token_for(object_id):
    claims = base64.urlsafe_b64encode(json.dumps({"oid": object_id}).encode()).decode().rstrip("=")
    return f"e30.{claims}.secret-signature"


class TokenEndpoint(App):
    """Hands out a token for `object_id` that is due for renewal in about a second, or fails with `status`."""

    object_id, status, gives_duration = "first", 200, False

    @property
    def answer(self):
        expiry = {"expires_in": 2} if self.gives_duration else {"expires_on": str(int(time.time()) + 3)}
        return {"status": self.status, "body": json.dumps({"access_token": token_for(self.object_id), **expiry}).encode()}

    @answer.setter
    def answer(self, _default):
        pass

    def wait_for_requests(self, more):
        goal = len(self.seen) + more
        wait_for(lambda: len(self.seen) >= goal, "token request")


class ManagedIdentity(Case):
    def setUp(self):
        super().setUp()
        self.azure = self.closing(TokenEndpoint())
        self.port, identity = self.free_port(), certificate("redis")
        users = [("default", "off"), ("operator", "on", ">operator"),
                 *((name, "on", f">{token_for(name)}") for name in ("first", "second"))]
        settings = self.file("redis.conf", "\n".join([
            "port 0", "bind 127.0.0.1", f"tls-port {self.port}", "tls-auth-clients no", 'save ""',
            f"tls-cert-file {identity.cert}", f"tls-key-file {identity.key}", f"unixsocket {self.folder}/redis",
            *(f"user {' '.join(user)} ~* +@all" for user in users)]))
        redis = self.enterContext(subprocess.Popen(["redis-server", settings], cwd=self.folder,
                                                   stdout=subprocess.DEVNULL))
        self.addCleanup(redis.kill)
        wait_for(lambda: listening(self.port), "Redis")
        self.config = {**limited("100/hour"),
                       "store": {"type": "redis", "url": f"rediss://127.0.0.1:{self.port}", "on_error": "deny",
                                 "ca_file": str(authority().cert), "auth": "azure_managed_identity", "timeout": "2s"}}

    def start(self, **env):
        return self.gateway(self.config, env={"AZURE_POD_IDENTITY_AUTHORITY_HOST": self.azure.url,
                                              "AZURE_AUTHORITY_HOST": self.azure.url + "/", **env})

    def connections_of(self, user):
        clients = subprocess.run(["redis-cli", "-s", self.folder / "redis", "--user", "operator", "--pass", "operator",
                                  "client", "list"], capture_output=True, text=True, timeout=PATIENCE, check=True)
        return set(re.findall(rf"^id=(\d+) .* user={user}\b", clients.stdout, re.MULTILINE))

    def assert_counts(self, gateway):
        _, remaining = wait_for(lambda: gateway.ask().quota, "count from Redis")
        self.assertEqual(gateway.ask().quota, (100, remaining - 1))
        self.assertNotIn("secret", gateway.log)

    def assert_asked(self, method, path, query):
        request = self.azure.seen[0]
        target = urlsplit(request.target)
        self.assertEqual((request.method, target.path, dict(parse_qsl(target.query))), (method, path, query))
        return request

    def test_a_virtual_machine_asks_the_metadata_service(self):
        self.assert_counts(self.start())
        request = self.assert_asked("GET", "/metadata/identity/oauth2/token",
                                    {"api-version": "2018-02-01", "resource": RESOURCE})
        self.assertEqual(request["Metadata"], "true")

    def test_app_service_asks_its_endpoint(self):
        self.assert_counts(self.start(IDENTITY_ENDPOINT=self.azure.url + "/msi/token", IDENTITY_HEADER="secret-header",
                                      AZURE_CLIENT_ID="client-1"))
        request = self.assert_asked("GET", "/msi/token",
                                    {"api-version": "2019-08-01", "resource": RESOURCE, "client_id": "client-1"})
        self.assertEqual(request["X-IDENTITY-HEADER"], "secret-header")

    def test_aks_exchanges_the_latest_federated_token(self):
        self.azure.gives_duration = True
        assertion = self.file("assertion", "a.secret.one\n")
        self.assert_counts(self.start(AZURE_FEDERATED_TOKEN_FILE=str(assertion), AZURE_TENANT_ID="tenant-1",
                                      AZURE_CLIENT_ID="client-1"))
        request = self.assert_asked("POST", "/tenant-1/oauth2/v2.0/token", {})
        self.assertEqual(request["Content-Type"], "application/x-www-form-urlencoded")
        self.assertEqual(dict(parse_qsl(request.body.decode())), {
            "grant_type": "client_credentials", "client_id": "client-1", "scope": RESOURCE + "/.default",
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": "a.secret.one"})
        self.file("next", "a.secret.two").replace(assertion)
        wait_for(lambda: self.azure.seen[-1].body.endswith(b"=a.secret.two"), "second assertion")

    def test_idle_connections_stay_open_and_show_the_next_token(self):
        gateway = self.start()
        self.assert_counts(gateway)
        wait_for(lambda: len(self.connections_of("first")) >= 3, "connection from each worker and the admin")
        self.azure.wait_for_requests(1)
        before = self.connections_of("first")
        # Another object id, since Redis shows a connection's user and not its password.
        self.azure.object_id = "second"
        wait_for(lambda: self.connections_of("second") == before, "renewal")
        self.assert_counts(gateway)
        gateway.wait_for_event("azure.token_renewed", 2)
        self.assertEqual([event["object_id"] for event in gateway.named("azure.token_renewed")], ["first", "second"])

    def test_the_last_token_serves_while_the_endpoint_fails(self):
        gateway = self.start()
        self.assert_counts(gateway)
        self.azure.status = 429
        first, second = (gateway.wait_for_event("azure.token_failed", number) for number in (1, 2))
        self.assertIn("status 429", first["error"])
        self.assertGreater(second["retry_ms"], first["retry_ms"])
        self.assertEqual(gateway.statuses(4), [200] * 4)

    def test_it_starts_without_a_token_and_recovers(self):
        self.azure.status = 410
        self.config["store"]["timeout"] = "300ms"
        gateway = self.start()
        self.assertEqual(gateway.ask().status, 503)
        gateway.wait_for_event("ratelimit.degraded")
        self.azure.status = 200
        gateway.wait_for_event("ratelimit.recovered")
        self.assert_counts(gateway)

    def test_a_token_that_redis_refuses_is_an_outage_and_is_not_logged(self):
        self.azure.object_id = "stranger"
        gateway = self.start()
        self.assertIn("WRONGPASS", gateway.wait_for_event("ratelimit.degraded")["error"])
        self.azure.object_id = "first"
        gateway.wait_for_event("ratelimit.recovered")
        self.assert_counts(gateway)

    def test_a_missing_variable_stops_the_start(self):
        gateway = Gateway(self.config, self.app.url, env={"IDENTITY_ENDPOINT": self.azure.url, "IDENTITY_HEADER": ""})
        self.addCleanup(gateway.kill)
        self.assertEqual(gateway.exit_status(), 1)
        self.assertIn("IDENTITY_HEADER must be", gateway.log)
