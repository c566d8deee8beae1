# The operator's image. The binary is static, so it needs nothing beside it.
FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
COPY fuzz fuzz
RUN cargo build --release --locked -p davit

FROM scratch
COPY --from=build /source/target/release/davit /davit
USER 65534:65534
ENTRYPOINT ["/davit"]
