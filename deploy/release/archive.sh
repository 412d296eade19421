#!/usr/bin/env bash
# Packs the command-line program for the Rust target $TARGET into $DIST.
set -euo pipefail
# shellcheck source=deploy/release/common.sh
source "$(dirname "$0")/common.sh"

target=${TARGET:-$(rustc --print host-tuple)}
name=restatus-$version-$target
program=$(build "$target")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/$name" "$DIST"
cp "$program" LICENSE CHANGELOG.md "$scratch/$name"
notices "$target" >"$scratch/$name/THIRD-PARTY-LICENSES"
# Otherwise root would unpack the files as the user who built them.
owner=(--uid 0 --gid 0)
if [[ $(tar --version) == *GNU* ]]; then
  owner=(--owner 0 --group 0)
fi
tar -czf "$DIST/$name.tar.gz" "${owner[@]}" --numeric-owner -C "$scratch" "$name"
echo "Packed $DIST/$name.tar.gz"
