#!/usr/bin/env bash
# Adds the chart, the plain manifests, an SBOM and checksums to the archives in $DIST.
# The chart and the manifests name the image $REPOSITORY at this version.
set -euo pipefail
# shellcheck source=deploy/release/common.sh
source "$(dirname "$0")/common.sh"

HELM=${HELM:-$(go run -C tests ./cmd/which helm)}
SYFT=${SYFT:-$(go run -C tests ./cmd/which syft)}
[[ $REPOSITORY =~ ^[a-z0-9][a-z0-9._:/-]*$ && ${REPOSITORY##*/} != *:* ]] ||
  die "REPOSITORY must be an image's name in lower case, without a tag, and not '$REPOSITORY'"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$DIST"

cp -R helm "$scratch/chart"
cp LICENSE "$scratch/chart"
sed "s|^  repository: \"\"|  repository: \"$REPOSITORY\"|" helm/values.yaml >"$scratch/chart/values.yaml"
"$HELM" package "$scratch/chart" --destination "$DIST" >/dev/null

{
  cat deploy/namespace.yaml
  HELM=$HELM deploy/generate.sh "$REPOSITORY"
} >"$DIST/restatus-$version.yaml"
cp deploy/monitoring/monitoring.yaml "$DIST/restatus-$version-monitoring.yaml"

# Cargo.lock also has the crates of tests, of the build and of Windows, which no release contains.
mkdir "$scratch/linked"
crates {x86_64,aarch64}-{unknown-linux-gnu,unknown-linux-musl,apple-darwin} >"$scratch/crates"
awk 'NR == FNR { linked["\"" $1 "\" \"" $2 "\""]; next } FNR == 1 || $1 != "[[package]]" || ($4 " " $7) in linked' \
  "$scratch/crates" RS= ORS='\n\n' Cargo.lock >"$scratch/linked/Cargo.lock"
SYFT_CHECK_FOR_APP_UPDATE=false "$SYFT" scan --quiet "dir:$scratch/linked" --source-name restatus --source-version "$version" \
  --output "spdx-json=$DIST/restatus-$version.spdx.json"

(cd "$DIST" && shasum --algorithm 256 "restatus-$version"[.-]* >SHA256SUMS)
echo "The release is in $DIST:"
ls "$DIST"
