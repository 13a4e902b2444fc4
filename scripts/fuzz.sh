#!/usr/bin/env bash
# Fuzzes each target, or those named, for FUZZ_SECS. With `lint` it checks their source; with `--` it runs cargo-fuzz.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=/dev/null
source "$root/scripts/anvil.sh"
cd "$root"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-${cache:?}/target}

scripts/setup.sh build
# With the node's own versions, its build of every library serves here too.
cp Cargo.lock fuzz/Cargo.lock

if [[ ${1:-} == lint ]]; then
    cargo fmt --check --manifest-path fuzz/Cargo.toml
    shellcheck fuzz/shims/*
    exec cargo clippy --release --manifest-path fuzz/Cargo.toml -- -D warnings
fi

tools=$cache/cargo-fuzz
[[ -x $tools/bin/cargo-fuzz ]] ||
    announce env -u CARGO_TARGET_DIR cargo install --quiet --locked --root "$tools" cargo-fuzz@0.13.2
cargo_fuzz() { PATH=$root/fuzz/shims:$PATH "$tools/bin/cargo-fuzz" "$@"; }

if [[ ${1:-} == -- ]]; then
    cargo_fuzz "${@:2}"
    exit
fi

targets=("$@")
(($#)) || mapfile -t targets < <(cargo_fuzz list)
for target in "${targets[@]}"; do
    echo "== $target" >&2
    # Stable Rust has no sanitizers. Our crates forbid unsafe code, and overflow checks are on.
    cargo_fuzz run --sanitizer none --codegen-units 16 "$target" -- \
        -max_total_time="${FUZZ_SECS:-120}" -timeout=60 -verbosity=0 -print_funcs=0 -print_final_stats=1
done
