# The gateway on 127.0.0.1:8080, in front of an app that prints the request it got.
name: throttlegate

services:
  gateway:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    ports:
      - "127.0.0.1:8080:8080"
    environment:
      UPSTREAM: http://app:8000
      STATE_FILE: /var/lib/throttlegate/counters
    volumes:
      # The folder, since a mount of the file alone misses an editor's rename.
      - ./config:/etc/throttlegate:ro
      - state:/var/lib/throttlegate
    depends_on: [app]
    restart: unless-stopped
    # Keep this above http.timeouts.shutdown_delay plus drain.
    stop_grace_period: 30s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  # It publishes no port, so no client can go around the gateway.
  app:
    image: docker.io/traefik/whoami:v1.10
    command: ["--port", "8000"]
    restart: unless-stopped

volumes:
  state:
