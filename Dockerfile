# docker buildx build --platform linux/amd64,linux/arm64 --tag REGISTRY/restatus:0.1.0 --push .
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
# No shell and no package manager: the C library, and root certificates for public API endpoints.
ARG BASE_IMAGE=gcr.io/distroless/cc-debian12:nonroot

# The compiler runs natively and cross-compiles, which is many times faster than emulation.
FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
ARG TARGETARCH
WORKDIR /build
COPY Cargo.toml Cargo.lock ./
COPY .cargo .cargo
COPY src src
RUN set -eu; \
    case "$TARGETARCH" in \
      amd64) cpu=x86_64 ;; \
      arm64) cpu=aarch64 ;; \
      *) echo "no build for the architecture '$TARGETARCH'" >&2; exit 1 ;; \
    esac; \
    target=$cpu-unknown-linux-gnu; \
    if [ "$cpu" != "$(uname -m)" ]; then \
      apt-get update; \
      apt-get install -y --no-install-recommends "crossbuild-essential-$TARGETARCH"; \
      rustup target add "$target"; \
    fi; \
    cargo build --release --locked --target "$target" --config "target.$target.linker='$cpu-linux-gnu-gcc'"; \
    cp "target/$target/release/restatus" /restatus

FROM $BASE_IMAGE
LABEL org.opencontainers.image.title=restatus org.opencontainers.image.licenses=Apache-2.0
COPY LICENSE /LICENSE
# The injected postStart hook runs the program at this path.
COPY --from=build /restatus /restatus
# By number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/restatus"]
