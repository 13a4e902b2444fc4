#!/usr/bin/env bash
# `build` compiles the contracts into chain/contracts/bytecode; `check` fails if what is there differs from the source.
set -euo pipefail

scripts=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=/dev/null
source "$scripts/anvil.sh"

[[ $# == 1 && $1 =~ ^(build|check)$ ]] || fail "usage: $0 build|check"

solc_version=0.8.39
openzeppelin_version=5.7.0
sources=$(cd "$scripts/../chain/contracts" && pwd)
# Each deployable contract is in a file of its own name.
mapfile -t contracts < <(sed -nE 's/^contract (\w+).*/\1/p' "$sources"/*.sol)
tools="${cache:?}/solc-$solc_version-openzeppelin-$openzeppelin_version"

need_npm
make_scratch
mkdir "${scratch:?}/tools" "$scratch/bytecode"

if [[ ! -d $tools ]]; then
    announce npm install --prefix "$scratch/tools" --ignore-scripts --no-audit --no-fund --loglevel=error \
        "solc@$solc_version" "@openzeppelin/contracts@$openzeppelin_version"
    # A concurrent run may have got there first, with the same files.
    [[ -d $tools ]] || mv "$scratch/tools" "$tools"
fi

# Sources are named relative to their folder and no metadata is appended, so neither a path nor a comment changes
# the bytecode.
imports=$(printf "import './%s.sol';" "${contracts[@]}")
cat >"$scratch/input.json" <<JSON
{
  "language": "Solidity",
  "sources": {"all": {"content": "// SPDX-License-Identifier: MIT\npragma solidity $solc_version;$imports"}},
  "settings": {
    "evmVersion": "cancun",
    "optimizer": {"enabled": true, "runs": 200},
    "metadata": {"appendCBOR": false},
    "outputSelection": {"*": {"*": ["evm.bytecode.object", "evm.deployedBytecode.object"]}}
  }
}
JSON
"$tools/node_modules/.bin/solcjs" --standard-json --base-path "$sources" --include-path "$tools/node_modules" \
    <"$scratch/input.json" >"$scratch/output.json"

# solcjs exits with 0 whatever it reports.
if grep -q '"severity":"error"' "$scratch/output.json"; then
    printf '%b\n' "$(grep -oE '"formattedMessage":"([^"\]|\\.)*' "$scratch/output.json" | cut -d '"' -f 4-)" >&2
    fail "the contracts do not compile"
fi

# extract CONTRACT OUTPUT FILE
extract() {
    grep -oE "\"$1\":\{\"evm\":\{([^}]*\},)?\"$2\":\{\"object\":\"[0-9a-f]+" "$scratch/output.json" |
        sed 's/.*"//' >"$scratch/bytecode/$3" || fail "solc gave no $2 for $1"
}

for contract in "${contracts[@]}"; do
    extract "$contract" bytecode "$contract.hex"
done
# A validator compares a project's vault with this before it pays for a call to it.
extract RewardVault deployedBytecode RewardVault.deployed.hex

if [[ $1 == build ]]; then
    cp "$scratch"/bytecode/*.hex "$sources/bytecode/"
else
    diff -rq "$scratch/bytecode" "$sources/bytecode" >&2 ||
        fail "the committed bytecode differs from the source; run scripts/contracts.sh build"
fi
