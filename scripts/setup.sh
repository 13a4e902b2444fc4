#!/usr/bin/env bash
# Installs what is missing to build, to run a local chain, to test ops/ and the drills, or to lint. Silent when nothing is.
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

# Prints the folder of prometheus and promtool. The package is only unpacked, since installing it starts a service.
print_prometheus() {
    local folder="${cache:?}/prometheus" program
    if has prometheus && [[ -x $(dirname "$(command -v prometheus)")/promtool ]]; then
        folder=$(dirname "$(command -v prometheus)")
    elif [[ ! -x $folder/promtool ]]; then
        has apt-get || fail "prometheus and promtool are missing; put both in one folder on PATH and try again"
        make_scratch
        # Later releases of Debian give promtool a package of its own.
        for program in prometheus promtool; do
            [[ -x ${scratch:?}/usr/bin/$program ]] && continue
            if ! (cd "$scratch" && announce apt-get download -qq "$program"); then
                as_root apt-get update -qq || true
                (cd "$scratch" && announce apt-get download -qq "$program")
            fi
            dpkg-deb --extract "$scratch/$program"_*.deb "$scratch"
        done
        # Another test may have got there first.
        mv -T "$scratch/usr/bin" "$folder" 2>/dev/null || [[ -x $folder/promtool ]]
    fi
    echo "$folder"
}

usage="usage: $0 build|anvil|ops|prometheus|lint..."
(($#)) || fail "$usage"
for purpose; do
    case $purpose in
    build)
        # RocksDB is C++, and its bindings are generated with libclang.
        [[ ${CXX:-} ]] || has c++ || install_system "a C++ compiler" g++ gcc-c++
        has_libclang || install_system libclang libclang-dev clang-devel
        ;;
    anvil) print_anvil >/dev/null ;;
    ops)
        print_prometheus >/dev/null
        has systemd-analyze || install_system systemd-analyze systemd systemd
        has faketime || install_system faketime faketime libfaketime
        has jq || install_system jq jq jq
        has strace || install_system strace strace strace
        PATH=$PATH:/usr/sbin:/sbin has ip || install_system iproute2 iproute2 iproute
        has unshare || install_system util-linux util-linux util-linux
        ;;
    prometheus) print_prometheus ;;
    lint)
        has shellcheck || install_system ShellCheck shellcheck ShellCheck
        need_npm
        need_component fmt rustfmt
        need_component clippy clippy
        ;;
    *) fail "$usage" ;;
    esac
done
