#!/usr/bin/env bash
# Installs what is missing to build, to run a local chain, or to lint. Silent when nothing is.
set -euo pipefail

scripts=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=/dev/null
source "$scripts/anvil.sh"

# The usual places among those that bindgen searches.
has_libclang() {
    [[ -f ${LIBCLANG_PATH:-} ]] && return
    local folder
    for folder in ${LIBCLANG_PATH:+"$LIBCLANG_PATH"} /usr/lib/llvm-*/lib /usr/{,local/}lib{,64} /usr/lib/*-linux-gnu \
        /Library/Developer/CommandLineTools/usr/lib /Applications/Xcode.app/Contents/Developer/Toolchains/*/usr/lib; do
        if compgen -G "$folder/libclang.[sd]*" >/dev/null || compgen -G "$folder/libclang-[0-9]*.so*" >/dev/null; then
            return
        fi
    done
    return 1
}

# need_component CARGO_COMMAND RUSTUP_COMPONENT
need_component() {
    cargo "$1" --version &>/dev/null && return
    has rustup || fail "$2 is missing; install it the way that you installed Rust"
    announce rustup component add "$2"
}

usage="usage: $0 build|anvil|lint..."
(($#)) || fail "$usage"
for purpose; do
    case $purpose in
    build)
        # RocksDB is C++, and its bindings are generated with libclang.
        [[ ${CXX:-} ]] || has c++ || install_system "a C++ compiler" g++ gcc-c++
        has_libclang || install_system libclang libclang-dev clang-devel
        ;;
    anvil) print_anvil >/dev/null ;;
    lint)
        has shellcheck || install_system ShellCheck shellcheck ShellCheck
        need_npm
        need_component fmt rustfmt
        need_component clippy clippy
        ;;
    *) fail "$usage" ;;
    esac
done
