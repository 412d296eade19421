#!/usr/bin/env bash
# Builds a static target/pgo/bin/restatus with profile-guided optimisation, for this machine's architecture.
# A profile fits only one compiler and one version of the source, so it is recorded anew each time.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$PWD/target/pgo
host=$(rustc --print host-tuple)
profdata=$(rustc --print sysroot)/lib/rustlib/$host/bin/llvm-profdata
if [[ ! -x $profdata ]]; then
  echo "llvm-profdata is missing: run 'rustup component add llvm-tools'" >&2
  exit 1
fi

# Naming the target keeps the flag away from build scripts, which would record profiles of their own.
build() {
  CARGO_ENCODED_RUSTFLAGS=$1 cargo rustc --release --locked --bin restatus --target "$host" --target-dir "$work" \
    -- -C target-feature=+crt-static
}
built=$work/$host/release/restatus

rm -rf "${work:?}/profiles" "${work:?}/bin"
build "-Cprofile-generate=$work/profiles"
TEST_BINARY=$built go run -C tests ./cmd/bench -peers= -repeats 1 -out "$work/training" \
  -rows get,get-parallel,put,cache-wait,rescue,watch,churn-release >/dev/null
"$profdata" merge --output "$work/profiles/merged" "$work"/profiles/*.profraw
build "-Cprofile-use=$work/profiles/merged"
mkdir "$work/bin"
cp "$built" "$work/bin/restatus"
echo "Built $work/bin/restatus"
