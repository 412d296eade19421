# `make image` builds this. So does: docker buildx build --platform linux/amd64,linux/arm64 --tag IMAGE --push .
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
ARG BASE_IMAGE=scratch

# The compiler runs natively and cross-compiles, which is many times faster than emulation.
# On Debian and Ubuntu, `make image` runs the script itself and puts the result in the place of this stage.
FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
ARG TARGETARCH
WORKDIR /source
COPY . .
RUN set -eu; \
    if [ "$TARGETARCH" != "$(dpkg --print-architecture)" ]; then \
      apt-get update; \
      apt-get install -y --no-install-recommends "crossbuild-essential-$TARGETARCH"; \
      rustup target add x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu; \
    fi; \
    ARCH=$TARGETARCH deploy/release/image-files.sh; \
    mv "target/image/files/$TARGETARCH" /

# The image has the static program, root certificates for public API endpoints, and licenses.
FROM $BASE_IMAGE
ARG TARGETARCH
LABEL org.opencontainers.image.title=restatus org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /$TARGETARCH/ /
# By number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/restatus"]
