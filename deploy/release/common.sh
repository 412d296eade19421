# shellcheck shell=bash
# What the release scripts share. Each of them runs at the top of the checkout.
cd "$(dirname "$0")/../.." || exit

version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
: "${REPOSITORY:=localhost/restatus}" "${DIST:=target/dist}" "${IMAGES:=target/image}"
export version

die() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

# need PROGRAM HOW_TO_GET_IT
need() {
  command -v "$1" >/dev/null || die "$1 is missing: $2"
}

# The architecture of this machine, as Kubernetes and registries spell it.
host_arch() {
  uname -m | sed -e 's/x86_64/amd64/' -e 's/aarch64/arm64/'
}

# build TARGET [RUSTC_FLAG...] builds the program, and prints its path. The flags apply to the last
# crate alone, so a build for this machine shares its dependencies with `make build`.
build() {
  local target=$1 folder=${CARGO_TARGET_DIR:-target} cross=()
  shift
  if [[ $target != "$(rustc --print host-tuple)" ]]; then
    [[ -d $(rustc --print target-libdir --target "$target") ]] || die "run 'rustup target add $target'"
    folder+=/$target cross=(--target "$target")
    if [[ $target == *-linux-gnu ]]; then
      need "${target/-unknown/}-gcc" "on Debian, install crossbuild-essential-arm64 or crossbuild-essential-amd64"
      cross+=(--config "target.$target.linker='${target/-unknown/}-gcc'")
    fi
  fi
  # The bash of macOS takes an empty array for an unset variable.
  cargo rustc --release --locked --bin restatus ${cross[@]+"${cross[@]}"} -- "$@" || exit
  echo "$folder/release/restatus"
}

# crates TARGET... prints "NAME VERSION LICENSE" for each crate that is linked into the program.
crates() {
  cargo tree --locked --edges normal,no-proc-macro --prefix none --format '{p} {l}' "${@/#/--target=}" |
    sed -e 's/ (\*)$//' -e 's/ v\([0-9]\)/ \1/' | LC_ALL=C sort -u
}

# notices TARGET prints the licenses of those crates, which must accompany the program.
notices() {
  local list name release license file
  list=$(crates "$1")
  echo "restatus is built with the following Rust crates."
  while read -r name release license; do
    [[ $name != restatus ]] || continue
    printf '\n======== %s %s: %s\n\n' "$name" "$release" "$license"
    for file in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-$release"/{LICEN[CS]E,COPYING,NOTICE}*; do
      [[ ! -f $file ]] || cat "$file"
    done
  done <<<"$list"
}
