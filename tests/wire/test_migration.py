"""From Laravel's route list to a config, through nginx and the gateway, and back from nginx's log by `replay`."""

import json
import os
import random
import re
import shutil
import subprocess
from collections import Counter

from support import Case, wait_for
from support.laravel import FOLDER, Laravel
from support.ports import listening

NGINX = shutil.which("nginx") or "/usr/sbin/nginx"
NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log access.log combined;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; scgi_temp_path tmp; uwsgi_temp_path tmp;
  server {
    listen 127.0.0.1:%d;
    location / {
      proxy_pass http://127.0.0.1:%d;
      proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    }
  }
}
"""
CLIENTS = ["127.0.0.2", "127.0.0.3", "127.0.0.4"]
REQUESTS = ["POST /oauth/token", "POST /index.php/oauth/token/", "GET /x/stack/five-two", "GET /x/named/two?page=2",
            "GET /x/inline/2", "GET /x/inline/%35", "GET /x/inline/prefix-a", "GET /x/open", "GET /x/param/one",
            'GET /x/param/a"b', "GET /x/param/a%22b"]  # nginx escapes the quote


class Migration(Case):
    def imported_config(self):
        listed = subprocess.run(["php", FOLDER / "app.php", "route:list", "--json", "--sort=precedence"], text=True,
                                env={**os.environ, "ORACLE_DIR": str(self.folder)}, capture_output=True, check=True)
        text = self.command("import", "laravel", self.file("routes.json", listed.stdout)).stdout
        text = text.replace("  per-param:\n", '  per-param:\n    key: "p:{param.token}"\n')
        text = re.sub(r"(?m)^(    limit:) +#.*", r"\1 4/hour", text)
        return self.file("throttlegate.yaml", text + "http: {trusted_proxies: [127.0.0.1]}\n")

    def nginx(self, gateway):
        port = self.free_port()
        config = self.file("nginx.conf", NGINX_CONFIG % (port, gateway.port))
        process = self.enterContext(subprocess.Popen([NGINX, "-p", self.folder, "-c", config, "-e", "stderr"]))
        self.addCleanup(process.terminate)
        wait_for(lambda: listening(port), "nginx")
        return port

    def test_replaying_nginxs_log_gives_the_refusals_that_the_gateway_gave(self):
        config, laravel = self.imported_config(), self.closing(Laravel("127.0.0.1"))
        gateway = self.gateway(config, upstream=f"http://127.0.0.1:{laravel.port}")
        port, chance, statuses = self.nginx(gateway), random.Random(1), Counter()
        wires = [self.dial(("127.0.0.1", port), client) for client in CLIENTS]
        for number in range(150):
            method, target = chance.choice(REQUESTS).split()
            # With a cache of its own for each request, Laravel's middleware refuses none.
            statuses[chance.choice(wires).ask(target, method, {"X-Test-Run": number}).status] += 1
        self.assertEqual(set(statuses), {200, 429})

        log = self.folder / "access.log"
        wait_for(lambda: log.read_text().count("\n") == 150, "whole log")
        gateway.wait_for_event("ratelimit.deny", statuses[429])
        live = Counter((event["bucket"], event["key"]) for event in gateway.named("ratelimit.deny"))
        self.assertLessEqual({"fonoteka-oauth-token", "two", "per-param", "inline"}, {bucket for bucket, _ in live})

        report = json.loads(self.command("replay", "--config", config, log, "--json").stdout)
        self.assertEqual((report["requests"], report["denied"], report["skipped"]), (150, statuses[429], 0))
        self.assertEqual({(name, top["key"]): top["denied"] for name, bucket in report["buckets"].items()
                          for top in bucket["top"]}, live)
