# The image's config, and the one that compose.yaml mounts. Saving it reloads the gateway.
listen: "[::]:8080"
upstream: "${UPSTREAM:-http://app:8000}"

http:
  # List any load balancer or ingress in front. Docker's own bridge is no proxy: leave it out.
  trusted_proxies: []

store:
  # With a file on a volume, counts survive a restart.
  state_file: "${STATE_FILE:-}"

buckets:
  login: {limit: [5/min, 50/hour]}
  api: {limit: 60/min}

groups:
  - name: auth
    routes:
      - {match: POST /login, middleware: ["throttle:login"]}
  - name: api
    prefix: /api
    middleware: ["throttle:api"]
