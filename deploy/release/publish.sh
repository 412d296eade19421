#!/usr/bin/env bash
# Pushes the images in $IMAGES as $REPOSITORY, and the chart in $DIST as $REPOSITORY/charts/restatus.
# It signs both, and the checksums.
set -euo pipefail
# shellcheck source=deploy/release/common.sh
source "$(dirname "$0")/common.sh"

need buildah "on Debian or Ubuntu, install the package buildah"
HELM=${HELM:-$(go run -C tests ./cmd/which helm)}
COSIGN=${COSIGN:-$(go run -C tests ./cmd/which cosign)}
chart=$DIST/restatus-$version.tgz
archives=("$IMAGES"/restatus-*.tar)
[[ -f ${archives[0]} ]] || die "$IMAGES has no image: run 'make image'"
[[ -f $DIST/SHA256SUMS ]] || die "$DIST has no release: run 'make dist'"
(cd "$DIST" && shasum --check --quiet SHA256SUMS) || die "a file has changed since 'make dist'"
[[ $("$HELM" show values "$chart") == *"repository: \"$REPOSITORY\""* ]] ||
  die "the chart names another image: run 'make dist REPOSITORY=$REPOSITORY'"

# Without a key, cosign signs as the workflow that runs it, and enters that in Sigstore's public log.
signer=(--yes)
if [[ -n ${COSIGN_KEY:-} ]]; then
  signer+=(--key "$COSIGN_KEY" --use-signing-config=false --tlog-upload=false)
fi

scratch=$(mktemp -d)
index=localhost/restatus-index-$$
trap 'rm -rf "$scratch"; buildah manifest rm "$index" >/dev/null' EXIT
buildah manifest create "$index" >/dev/null
for archive in "${archives[@]}"; do
  label=$(tar -xOf "$archive" --wildcards --exclude '*.tar' '*' | grep -aom1 'image.version":"[^"]*' || true)
  [[ ${label##*\"} == "$version" ]] || die "$archive is not of version $version: run 'make image'"
  buildah manifest add "$index" "docker-archive:$archive" >/dev/null
done
# With --digestfile, buildah 1.28 hides a failed push and exits with 0. So the first push shows any error,
# and the second, which has nothing left to upload, gives the digest.
push=(buildah manifest push --quiet --all)
"${push[@]}" "$index" "docker://$REPOSITORY:$version"
"${push[@]}" --digestfile "$scratch/digest" "$index" "docker://$REPOSITORY:$version"
[[ -s $scratch/digest ]] || die "cannot push the image to $REPOSITORY"
image=$REPOSITORY@$(<"$scratch/digest")

pushed=$("$HELM" push "$chart" "oci://$REPOSITORY/charts" 2>&1) || die "cannot push the chart: $pushed"
chart=$REPOSITORY/charts/restatus@$(sed -n 's/^Digest: //p' <<<"$pushed")

# By digest, since a tag could be moved between the push and the signature.
"$COSIGN" sign "${signer[@]}" "$image" "$chart"
"$COSIGN" sign-blob "${signer[@]}" --bundle "$DIST/SHA256SUMS.sigstore.json" "$DIST/SHA256SUMS" >/dev/null
printf 'Pushed and signed %s\n' "$image" "$chart"
