# docker build --tag ptc-gateway:0.1.0 .
# docs/guides/deploy.md says how to run it, and what has not been tried.

FROM openpolicyagent/opa:1.17.0-static AS opa

FROM python:3.11.14-slim-bookworm AS base

FROM base AS build
# `demo` would add the simulator and the demo application.
ARG EXTRAS=otel,postgres
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY policies/standard policies/standard
COPY gateway gateway
# Wheels only, so no stage needs a compiler. pip writes the bytecode now, which a read-only root could not later.
RUN python -m venv /opt/ptc-gateway \
    && /opt/ptc-gateway/bin/pip install --no-cache-dir --disable-pip-version-check --only-binary :all: ".[${EXTRAS}]"

FROM base
# opa compiles a policy folder's own .rego files at each load, in /tmp.
COPY --from=opa /opa /usr/local/bin/opa
COPY --from=build /opt/ptc-gateway /opt/ptc-gateway
RUN install -d -o 65532 -g 65532 -m 0700 /var/lib/ptc-gateway
# No PTC_GATEWAY_* variable is set here, because it would win over the user's gateway.yaml.
ENV PATH=/opt/ptc-gateway/bin:$PATH
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
# The default SQLite store and its secret are made in the working folder.
WORKDIR /var/lib/ptc-gateway
VOLUME ["/var/lib/ptc-gateway"]
EXPOSE 8080 8081
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["ptc-gateway", "health"]
ENTRYPOINT ["ptc-gateway"]
CMD ["serve", "--policy", "/etc/ptc-gateway/policy", "--listen", ":8080"]
