# From the repository's root:  docker build -f deploy/Dockerfile -t game-sidecar .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY sidecar sidecar
# The libraries' own test suites are much of their size.
RUN python -m venv --without-pip /opt/game-sidecar \
 && python -m pip --python /opt/game-sidecar/bin/python install --no-cache-dir '.[postgresql]' \
 && find /opt/game-sidecar -type d -name tests -prune -exec rm -r {} +

FROM python:3.11-slim-bookworm
RUN groupadd --gid 10001 sidecar \
 && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /var/lib/game-sidecar sidecar \
 && install -d -o 10001 -g 10001 -m 700 /var/lib/game-sidecar
COPY --from=build /opt/game-sidecar /opt/game-sidecar
ENV PATH=/opt/game-sidecar/bin:$PATH
ENV SIDECAR_STATE=/var/lib/game-sidecar
ENV SIDECAR_METRICS__PORT=9470
USER 10001:10001
VOLUME /var/lib/game-sidecar
EXPOSE 8470 9470
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["python", "-c", "import http.client as h, os, sys; c = h.HTTPConnection('127.0.0.1', int(os.environ['SIDECAR_METRICS__PORT'])); c.request('GET', '/health'); r = c.getresponse(); print(r.read().decode()); sys.exit(r.status != 200)"]
ENTRYPOINT ["sidecar"]
CMD ["--help"]
