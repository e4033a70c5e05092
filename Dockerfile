ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY bot bot
COPY commands commands
RUN python3 -m venv /opt/poolbot && /opt/poolbot/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE}
RUN useradd --system --uid 10001 --home-dir /var/lib/poolbot poolbot \
    && install --directory --owner poolbot --mode 0700 /var/lib/poolbot
COPY --from=build /opt/poolbot /opt/poolbot
ENV PATH=/opt/poolbot/bin:$PATH POOLBOT_STATE_DIR=/var/lib/poolbot
USER 10001
VOLUME /var/lib/poolbot
ENTRYPOINT ["poolbot"]
CMD ["serve"]
