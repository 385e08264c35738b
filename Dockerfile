# The demo service under steady load, with its metrics on port 9464.
# The image also holds the operator's commands: `docker run IMAGE top URL --once`.
ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p spinpark-cli && install -s target/release/spinpark /spinpark

FROM ${RUNTIME_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /spinpark /usr/local/bin/spinpark
COPY config/spinpark.toml /etc/spinpark/spinpark.toml
# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 9464
STOPSIGNAL SIGTERM
ENTRYPOINT ["/usr/local/bin/spinpark"]
CMD ["demo", "--serve", "--listen", "0.0.0.0:9464", "--config", "/etc/spinpark/spinpark.toml"]
