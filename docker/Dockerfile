# From the repository's root: docker build -f docker/Dockerfile -t throttlegate .
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/install-packages scripts/
RUN scripts/install-packages build package
COPY . .
ARG CMAKE_BUILD_PARALLEL_LEVEL
RUN scripts/build release package

FROM ${BASE}
COPY --from=build /src/build/release/throttlegate_*.deb /tmp/
# The package brings its libraries. The user comes first, to fix its id for volumes and for runAsNonRoot.
RUN groupadd --gid 10001 throttlegate \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/throttlegate --shell /usr/sbin/nologin throttlegate \
 && install -d -o throttlegate -g throttlegate -m 700 /var/lib/throttlegate \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates /tmp/throttlegate_*.deb \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* /tmp/throttlegate_*.deb
COPY --chmod=644 docker/config/throttlegate.yaml /etc/throttlegate/

USER 10001:10001
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=5s \
  CMD ["throttlegate", "healthcheck", "--admin", "http://127.0.0.1:9090"]
ENTRYPOINT ["throttlegate"]
# The flag gives the health check its listener, whichever config is mounted.
CMD ["run", "--config", "/etc/throttlegate/throttlegate.yaml", "--admin-listen", "127.0.0.1:9090", "--watch"]
