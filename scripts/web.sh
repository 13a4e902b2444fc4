#!/usr/bin/env bash
# `check` type-checks the web page. `browser` installs what its test needs, and prints the folder of the Node modules.
set -euo pipefail

scripts=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=/dev/null
source "$scripts/anvil.sh"

[[ $# == 1 && $1 =~ ^(check|browser)$ ]] || fail "usage: $0 check|browser"

typescript_version=5.9.3
playwright_version=1.64.1
tools="${cache:?}/typescript-$typescript_version-playwright-$playwright_version"

need_npm
if [[ ! -d $tools ]]; then
    make_scratch
    announce npm install --prefix "${scratch:?}/tools" --ignore-scripts --no-audit --no-fund --loglevel=error \
        "typescript@$typescript_version" "playwright-core@$playwright_version"
    # A concurrent run may have got there first, with the same files.
    [[ -d $tools ]] || mv "$scratch/tools" "$tools"
fi

if [[ $1 == check ]]; then
    "$tools/node_modules/.bin/tsc" --project "$scripts/../validator/web"
else
    [[ ${CHROMIUM:-} ]] || has chromium || has chromium-browser || install_system Chromium chromium chromium
    echo "$tools/node_modules"
fi
