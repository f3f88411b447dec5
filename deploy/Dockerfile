# Build from the root of the checkout: docker build -f deploy/Dockerfile -t bayplan:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path host --root /out

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/bin/bayplan /usr/local/bin/bayplan
USER 65532:65532
ENTRYPOINT ["bayplan"]
