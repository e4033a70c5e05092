ARG BASE=python:3.15-slim-trixie

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY bot bot
COPY commands commands
RUN python3 -m venv /opt/poolbot && /opt/poolbot/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE}
# For condor_config_val, which makes a cordon or a pause last. The package's config is for a pool on this host.
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends condor \
    && rm -r /etc/condor /var/lib/apt/lists/*
RUN useradd --uid 10001 --home-dir /var/lib/poolbot --shell /usr/sbin/nologin poolbot \
    && install --directory --owner poolbot --mode 0700 /var/lib/poolbot
COPY --from=build /opt/poolbot /opt/poolbot
ENV PATH=/opt/poolbot/bin:$PATH POOLBOT_STATE_DIR=/var/lib/poolbot POOLBOT_MONITOR__PORT=9120
USER 10001
VOLUME /var/lib/poolbot
HEALTHCHECK --start-period=30s --timeout=15s CMD ["python3", "-c", "import http.client, os; \
page = http.client.HTTPConnection('127.0.0.1', int(os.environ['POOLBOT_MONITOR__PORT'])); page.request('GET', '/health'); \
raise SystemExit(page.getresponse().status != 200)"]
ENTRYPOINT ["poolbot"]
CMD ["serve"]
