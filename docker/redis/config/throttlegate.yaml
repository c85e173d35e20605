# Both gateways mount this file. Saving it reloads them.
listen: "[::]:8080"
upstream: http://app:8000

store:
  type: redis
  url: ${REDIS_URL}
  on_error: local   # while Redis is away, each gateway counts by itself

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
