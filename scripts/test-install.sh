#!/usr/bin/env bash
# Installs Quorate outside the checkout, from a release archive and from a git URL, and runs a testnet with each.
set -euo pipefail

(($# == 1)) || { echo "usage: $0 ARCHIVE" >&2 && exit 2; }
archive=$(realpath "$1")
target=$(realpath "${CARGO_TARGET_DIR:?must name the folder of the build, whose dependencies the git install reuses}")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=/dev/null
source scripts/anvil.sh
has curl || install_system curl curl curl
work=$(mktemp -d)
clone="quorate-install-test-$$"

clean_up() {
    local net
    for net in "$work"/*/net; do
        [[ ! -d $net ]] || "$net/../bin/quorate-testnet" down --dir "$net" || true
    done
    # No later run can use what the git install built.
    [[ ! -L $work/env ]] || find "$target"/release/{deps,build,.fingerprint} -mindepth 1 -maxdepth 1 -name '*quorate*' \
        -newer "$work/env" -exec rm -rf {} +
    rm -rf "$work" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"$clone"-*
}
trap clean_up EXIT

git clone --quiet --bare . "$work/$clone"
commit=$(git -C "$work/$clone" rev-parse HEAD)

# field NAME: the first string of that name in the JSON on standard input.
field() { grep -o "\"$1\": *\"[^\"]*\"" | sed -n '1s/.*: *"\([^"]*\)"$/\1/p'; }

# try PREFIX
try() (
    cd "$1"
    PATH="$1/bin:$PATH"
    for program in quorate quorate-testnet; do
        [[ $("$program" --version) == "$program "*"(${commit:0:7}"* ]] || fail "$program does not name commit $commit"
    done
    quorate-testnet up --dir net
    quorate-testnet advance --dir net --tasks 1 --contested 1 | tee advance.txt
    grep -q "1 rounds certified, of which 1 audited" advance.txt || fail "the round was not audited"
    api=$(field api <net/testnet.json)
    round=$(curl --fail --silent --show-error --noproxy '*' "$api/v1/explorer/rounds" | field round_id)
    quorate export round --api "$api" "$round" >round.json
    quorate audit --network "$(field network_file <net/testnet.json)" round.json
    quorate-testnet down --dir net
)

(cd "$(dirname "$archive")" && sha256sum --check "$archive.sha256")
mkdir "$work/archive"
tar -xzf "$archive" -C "$work/archive" --strip-components=1
for file in share/man/man1/quorate{,-history-export,-testnet-up}.1 share/zsh/site-functions/_quorate \
    lib/systemd/system/quorate.service share/doc/quorate/{LICENSE-MIT,ops/grafana/quorate.json}; do
    [[ -s $work/archive/$file ]] || fail "the archive lacks $file"
done
bash -n "$work/archive/share/bash-completion/completions/quorate"
"$work/archive/bin/quorate" audit --network "$work"/archive/share/doc/quorate/samples/{network,contested-round}.json
try "$work/archive"

# Cargo would file the clone's crates under the same names as the checkout's or an earlier clone's, and take one for the
# other. A wrapper that does nothing, at a new path, gives them names of their own and leaves the dependencies shared.
ln -s "$(command -v env)" "$work/env"
(cd "$work" && announce env RUSTC_WORKSPACE_WRAPPER="$work/env" \
    cargo install --git "file://$work/$clone" --locked --root "$work/git" --target-dir "$target" quorate quorate-testnet)
try "$work/git"
echo "Both installs ran a testnet to an audited round."
