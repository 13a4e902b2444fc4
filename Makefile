# Everything builds in one profile and for the whole workspace, so that RocksDB and wasmtime compile once.
QUORATE_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/quorate
CARGO_TARGET_DIR ?= $(QUORATE_CACHE)/target
export QUORATE_CACHE CARGO_TARGET_DIR

WORKSPACE := --release --locked --workspace
BENCH := --release --locked --manifest-path bench/Cargo.toml --target-dir "$(CARGO_TARGET_DIR)/bench"
BIN := $(CARGO_TARGET_DIR)/release

.PHONY: build testnet test test-install dist lint conformance simulate mutate fuzz bench contracts

build:
	@scripts/setup.sh build
	cargo build $(WORKSPACE)

testnet: build
	@scripts/setup.sh anvil
	@exec "$(BIN)/quorate-testnet" run

test: build
	@scripts/setup.sh anvil ops
	@scripts/web.sh browser >/dev/null
	cargo test $(WORKSPACE)

dist: build
	@scripts/dist.sh "$(BIN)" "$(CARGO_TARGET_DIR)/dist"

test-install: build
	@scripts/setup.sh anvil
	scripts/test-install.sh "$$(scripts/dist.sh "$(BIN)" "$(CARGO_TARGET_DIR)/dist")"
	@# The git install left its own binaries in the build's place.
	cargo build $(WORKSPACE)

lint:
	@scripts/setup.sh build lint
	cargo fmt --all --check
	cargo fmt --check --manifest-path bench/Cargo.toml
	shellcheck .ci/run scripts/*.sh
	scripts/contracts.sh check
	scripts/web.sh check
	cargo clippy $(WORKSPACE) --all-targets -- -D warnings
	scripts/fuzz.sh lint
	cargo clippy $(BENCH) --all-targets -- -D warnings

conformance:
	@test -n "$(VECTORS)" || { echo "usage: make conformance VECTORS=DIR" >&2; exit 2; }
	@scripts/setup.sh build
	cargo build $(WORKSPACE) --bin quorate-conformance
	@"$(BIN)/quorate-conformance" "$(VECTORS)"

simulate:
	@scripts/setup.sh build
	QUORATE_SIM_SEEDS=$(or $(SEEDS),0..1000000) cargo test $(WORKSPACE) --test simulator -- --ignored --exact --nocapture batches::long_batch

mutate:
	scripts/mutate.sh

fuzz:
	scripts/fuzz.sh

bench: build
	@scripts/setup.sh anvil
	cargo run $(BENCH) -- $(if $(JSON),--json "$(JSON)") $(if $(SEED),--seed $(SEED)) $(ROWS)

contracts:
	@scripts/setup.sh lint
	scripts/contracts.sh build
