#!/usr/bin/env bash
# Puts the files of the image for $ARCH into $IMAGES/files/$ARCH. It needs Debian or Ubuntu.
set -euo pipefail
# shellcheck source=deploy/release/common.sh
source "$(dirname "$0")/common.sh"

arch=${ARCH:-$(host_arch)}
case $arch in
  amd64) target=x86_64-unknown-linux-gnu ;;
  arm64) target=aarch64-unknown-linux-gnu ;;
  *) die "there is no image for the architecture '$arch': use amd64 or arm64" ;;
esac
# Only Mozilla's roots. The bundle in /etc/ssl would also have the private CAs of this machine.
roots=/usr/share/ca-certificates/mozilla
[[ -d $roots ]] || die "$roots is missing: install the package ca-certificates of Debian or Ubuntu"
# An older glibc loads a shared library to look up a name, and the image has none.
glibc=$(getconf GNU_LIBC_VERSION)
printf '%s\n' "glibc 2.34" "$glibc" | sort -CV || die "a static program needs glibc 2.34 or later, and this is $glibc"

program=${PROGRAM:-$(build "$target" -C target-feature=+crt-static)}
headers=$(readelf --program-headers "$program")
[[ $headers != *INTERP* ]] || die "$program is not statically linked, so it would not start in the image"

root=$IMAGES/files/$arch
rm -rf "$root"
mkdir -p "$root/etc/ssl/certs"
# The injected postStart hook and liveness probe run the program at this path.
cp "$program" "$root/restatus"
cp LICENSE "$root/LICENSE"
awk 1 "$roots"/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"
{
  notices "$target"
  printf '\n======== %s (package libc6 %s), linked statically\n\n' "$glibc" "$(dpkg-query --show --showformat '${Version}' "libc6:$(dpkg --print-architecture)")"
  cat /usr/share/doc/libc6/copyright /usr/share/common-licenses/LGPL-2.1
  printf '\n======== Root certificates\n\n'
  cat /usr/share/doc/ca-certificates/copyright
} >"$root/THIRD-PARTY-LICENSES"
# The sidecar may run as any user.
chmod -R u=rwX,go=rX "$root"
