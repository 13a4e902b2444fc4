#!/usr/bin/env bash
# Prints the path of anvil, and nothing else, on stdout: the one on PATH, else Foundry's own npm package in the cache.
#
# The testnet binary embeds this file and runs it outside any clone, so it may use no other. That is why the install
# helpers live here and the other scripts source them.
set -euo pipefail

cache="${QUORATE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/quorate}"
[[ $cache == /* ]] || cache="$PWD/$cache"

has() { command -v "$1" >/dev/null; }

fail() {
    echo "error: $*" >&2
    exit 1
}

announce() {
    echo "+ $*" >&2
    "$@" >&2
}

as_root() {
    if ((EUID == 0)); then
        announce "$@"
    elif has sudo; then
        announce sudo "$@"
    else
        fail "sudo is missing; run this as root, then try again: $*"
    fi
}

# install_system WHAT APT_PACKAGE DNF_PACKAGE
install_system() {
    if has apt-get; then
        # One unreachable source fails the update, yet the package may come from another.
        [[ ${apt_updated:-} ]] || as_root apt-get update -qq || true
        apt_updated=yes
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
            -o DPkg::Lock::Timeout=300 "$2"
    elif has dnf; then
        as_root dnf install -y "$3"
    else
        fail "$1 is missing, and this system has neither apt-get nor dnf; install it and try again"
    fi
}

need_npm() {
    has node || install_system Node.js nodejs nodejs
    has npm || install_system npm npm npm
}

# Sets $scratch to a folder that is removed on exit. It is inside the cache, so a move from it is an atomic rename.
make_scratch() {
    mkdir -p "$cache"
    scratch=$(mktemp -d "$cache/scratch.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
}

print_anvil() {
    if command -v anvil; then return; fi

    local version=1.7.1 platform sha256
    case "$(uname -sm)" in
    "Linux x86_64") platform=linux-amd64 sha256=5727dd8f08f3bf6dde4ec1d9832e87c43f9315ef824bff1ab18486bf51bc7af3 ;;
    "Linux aarch64") platform=linux-arm64 sha256=51c5290104d51295acb4733dbe32f104d600f2e170c4f00f173e8808a37168c4 ;;
    *) fail "no anvil is pinned for $(uname -sm); install Foundry so that anvil is on PATH" ;;
    esac

    local binary="$cache/anvil-$version-$platform"
    if [[ ! -x $binary ]]; then
        need_npm
        make_scratch
        local package="@foundry-rs/anvil-$platform@$version"
        (cd "$scratch" && announce npm pack --loglevel=error "$package")
        [[ $(cat "$scratch"/*.tgz | sha256sum) == "$sha256 "* ]] || fail "$package does not have the pinned checksum"
        tar -xzf "$scratch"/*.tgz -C "$scratch" --no-same-owner package/bin/anvil
        chmod 755 "$scratch/package/bin/anvil"
        mv -f "$scratch/package/bin/anvil" "$binary"
    fi
    echo "$binary"
}

# `return` succeeds only in a sourced file.
(return 0 2>/dev/null) || print_anvil
