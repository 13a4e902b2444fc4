#!/usr/bin/env bash
# Packs the built binaries into a release archive, laid out like /usr/local, and prints its path.
set -euo pipefail

(($# == 2)) || { echo "usage: $0 BIN_DIR OUT_DIR" >&2 && exit 2; }
bin=$(realpath "$1")
out=$(realpath -m "$2")
cd "$(dirname "${BASH_SOURCE[0]}")/.."

read -r _ version _ < <("$bin/quorate" --version)
name="quorate-$version-$(uname -m)-linux"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root="$stage/$name"

mkdir -p "$out" "$root"/share/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,doc/quorate}
for program in quorate quorate-testnet; do
    install -D "$bin/$program" "$root/bin/$program"
    "$root/bin/$program" completions bash >"$root/share/bash-completion/completions/$program"
    "$root/bin/$program" completions zsh >"$root/share/zsh/site-functions/_$program"
    "$root/bin/$program" completions fish >"$root/share/fish/vendor_completions.d/$program.fish"
    "$root/bin/$program" man-pages "$root/share/man/man1"
done
install -D -m 644 ops/systemd/quorate.service "$root/lib/systemd/system/quorate.service"
install -D -m 644 ops/systemd/quorate.sysusers "$root/lib/sysusers.d/quorate.conf"
cp -R README.md LICENSE-MIT LICENSE-APACHE docs ops samples "$root/share/doc/quorate"

# Unpacked by root, files keep the archive's owner and mode.
tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -czf "$out/$name.tar.gz" "$name"
(cd "$out" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$out/$name.tar.gz"
