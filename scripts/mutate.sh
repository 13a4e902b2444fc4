#!/usr/bin/env bash
# Breaks each rule that safety rests on, in a copy of the tree, and requires the named test to fail.
# usage: scripts/mutate.sh [quorum|sync|floor|boundary]...
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target} RUST_BACKTRACE=0 CARGO_TERM_COLOR=never
# The first tenth of the quick batch, since these builds are not optimized.
export QUORATE_SIM_SEEDS=0..300
rules=" ${*:-quorum sync floor boundary} "
for rule in $rules; do
    [[ $rule =~ ^(quorum|sync|floor|boundary)$ ]] || { echo "there is no rule named $rule" >&2 && exit 2; }
done

# A profile of their own keeps the broken crates apart from the real ones, and shares the dependencies.
profile=()
for crate in proto rules storage; do
    for setting in opt-level=0 incremental=true overflow-checks=true; do
        profile+=("--config=profile.release.package.quorate-$crate.$setting")
    done
done

mkdir -p "$CARGO_TARGET_DIR"
CARGO_TARGET_DIR=$(cd "$CARGO_TARGET_DIR" && pwd)
copy=$CARGO_TARGET_DIR/mutate
log=$copy.log
rm -rf "$copy" && mkdir "$copy"
trap 'rm -rf "$copy"' EXIT
tar -C "$root" -c --exclude=./.git --exclude=target --exclude=node_modules . | tar -C "$copy" -x
cd "$copy"
# Or else cargo could take the last run's last break for current.
touch {proto,rules,storage}/src/lib.rs rules/tests/simulator/main.rs

# run TARGET TEST
run() {
    cargo test --release --locked --workspace "${profile[@]}" --test "$1" -- "$2" >"$log" 2>&1
}

declare -A passes
survivors=0

# try RULE FILE RIGHT WRONG TARGET TEST
try() {
    local rule=$1 file=$2 right=$3 wrong=$4 target=$5 test=$6 text
    [[ $rules == *" $rule "* ]] || return 0
    text=$(<"$file")
    if [[ $text != *"$right"* || $text == *"$right"*"$right"* ]]; then
        echo "$file does not hold this exactly once, so the break no longer applies: $right" >&2
        exit 1
    fi
    if [[ -z ${passes[$test]:-} ]] && ! { run "$target" "$test" && grep -q '^test result: ok. 1 passed' "$log"; }; then
        tail -n 30 "$log" >&2
        echo "$test must pass while nothing is broken" >&2
        exit 1
    fi
    passes[$test]=yes

    printf '%s\n' "${text/"$right"/"$wrong"}" >"$file"
    if run "$target" "$test"; then
        echo "SURVIVED  $rule in $file: $test passes"
        survivors=$((survivors + 1))
    elif grep -q '^test result: FAILED' "$log"; then
        echo "caught    $rule in $file, by $test"
        grep -m 1 -A 1 'panicked at' "$log" | tail -n 1 | cut -c 1-110 | sed 's/^/          /'
    else
        tail -n 30 "$log" >&2
        echo "the break of $file does not build" >&2
        exit 1
    fi
    printf '%s\n' "$text" >"$file"
}

storms=(simulator quick_batch_meets_every_fault_and_duty)
model=rules/tests/simulator/signing_log.rs

try sync "$model" 'self.node_mut(me).log.sync();' '' "${storms[@]}"
try floor "$model" 'claim.at < self.floor()' 'false' \
    simulator the_floor_refuses_a_pruned_round_that_the_hub_seals_again
try boundary rules/src/quorum/seats.rs 'set.active_from() <= time' 'set.active_from() < time' "${storms[@]}"
try quorum proto/src/set.rs '2 * n / 3 + 1' 'n / 2 + 1' "${storms[@]}"
try quorum proto/src/set.rs 'signers.len() < self.quorum()' 'signers.len() + 1 < self.quorum()' \
    proto any_quorum_certifies_and_one_signer_fewer_does_not
try boundary proto/src/lineage.rs 'set.active_from() <= time' 'set.active_from() < time' \
    proto a_claim_belongs_to_the_one_set_that_is_active_at_its_time
try sync storage/src/signing_log/mod.rs 'extent::commit(&self.db, &mut changes)?;' 'self.db.write(&mut changes)?;' \
    storage a_recorded_claim_is_synced_before_record_returns
try floor storage/src/signing_log/mod.rs 'claim.at < self.floor =>' 'false =>' \
    storage the_floor_refuses_what_was_pruned_and_never_falls

((survivors == 0))
