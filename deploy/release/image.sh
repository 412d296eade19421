#!/usr/bin/env bash
# Builds the image $REPOSITORY:$TAG for $ARCH with Docker or buildah, and saves it in $IMAGES.
set -euo pipefail
# shellcheck source=deploy/release/common.sh
source "$(dirname "$0")/common.sh"

arch=${ARCH:-$(host_arch)} image=$REPOSITORY:${TAG:-$version}
archive=$IMAGES/restatus-$arch.tar
if [[ -z ${ENGINE:-} ]]; then
  ENGINE=buildah
  if docker buildx version >/dev/null 2>&1 && docker info >/dev/null 2>&1; then
    ENGINE=docker
  fi
fi
need "$ENGINE" "install buildah, or start Docker with its buildx plugin"

flags=(--platform "linux/$arch" --tag "$image" --label "org.opencontainers.image.version=$version")
flags+=(--label "org.opencontainers.image.revision=$(git rev-parse HEAD 2>/dev/null || echo unknown)")
[[ -z ${SOURCE_URL:-} ]] || flags+=(--label "org.opencontainers.image.source=$SOURCE_URL")
# On other systems the Dockerfile's first stage runs the same script in a Debian container.
if [[ -f /etc/debian_version ]]; then
  deploy/release/image-files.sh
  flags+=(--build-context "build=$(realpath "$IMAGES/files")")
elif [[ -n ${PROGRAM:-} ]]; then
  die "PROGRAM can be put into the image only on Debian or Ubuntu"
fi

mkdir -p "$IMAGES"
rm -f "$archive"
case $ENGINE in
  docker)
    docker buildx build --load "${flags[@]}" .
    docker save --output "$archive" "$image"
    ;;
  buildah)
    buildah build --quiet "${flags[@]}" .
    buildah push --quiet "$image" "docker-archive:$archive:$image"
    ;;
  *) die "ENGINE must be docker or buildah" ;;
esac
echo "Built $image, and saved it as $archive"
