# With its own shell, the make of macOS looks programs up without the PATH below.
SHELL := bash
# Targets install into the same folders, and cargo runs in parallel anyway.
.NOTPARALLEL:

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/bayplan
export PATH := $(CACHE)/python/bin:$(CACHE)/tools/bin:$(PATH)

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
BIN := $(TARGET)/debug
XTASK := cargo run --quiet --package xtask --
HAS_GO = $(shell command -v go)
SCRIPTS = $(shell git grep -lE '^.!/(usr/)?bin/(env )?(ba)?sh' -- ':!*.md' ':!*.rs')

POLICY = builtin

.PHONY: test test-components test-karpenter test-kueue duel soak calibrate tools lint policies components python-policy gateway demo tutorial

# Installs what is missing, then runs every check.
test: lint test-components
	cargo test --workspace --exclude bayplan --exclude bayplan-sandbox --exclude bayplan-simulator
	cargo test --package bayplan-simulator --profile simulation
	cargo test --package bayplan --lib --test cli
	cargo test --package bayplan --package bayplan-sandbox --doc
	cargo test --package bayplan --test system -- --test-threads 2

# Builds every component that the tests load.
test-components: components python-policy

# Runs the Karpenter provider against the real Karpenter. Needs Go.
test-karpenter: tools
	tests/karpenter/with test --test system the_real_karpenter -- --ignored --nocapture

# Has the real Kueue admit a Job through a ProvisioningRequest. Needs Go.
test-kueue: tools
	tests/kueue/with test --test system the_real_kueue -- --ignored --nocapture

# Plays the same timelines under Bayplan and under Karpenter; see docs/benchmarks.md. Needs Go.
duel:
	scripts/install-tools tools
	tests/karpenter/with test --release --test system against_karpenter -- --ignored --nocapture

# Searches random clusters, timelines and faults for a broken invariant.
SEEDS = 0..10000
soak:
	BAYPLAN_SEEDS=$(SEEDS) cargo test --package bayplan-simulator --profile simulation random_runs -- --nocapture

# Plays one timeline in the simulator and on a real control plane.
calibrate:
	scripts/install-tools tools
	cargo test --release --test system calibration -- --ignored --nocapture

tools:
	scripts/install-tools linters tools python node
	scripts/install-registry

lint: tools
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --keep-going -- -D warnings
	scripts/with-wasm-rust cargo clippy --profile component-quick --target wasm32-unknown-unknown \
		-p bayplan-default-policy -p bayplan-cel -p bayplan-front -p bayplan-webhook -p bayplan-stderr-log -- -D warnings
	shellcheck $(SCRIPTS)
	ruff check --no-cache
	ruff format --no-cache --check
	rm -rf target/python-bindings
	componentize-py --quiet --wit-path wit --world predicates-only bindings target/python-bindings
	MYPYPATH=target/python-bindings mypy --strict --cache-dir target/mypy $(shell git ls-files '*.py' ':!examples/rules')
	componentize-py --quiet --wit-path wit/rule --world rule bindings target/python-bindings/rule
	MYPYPATH=target/python-bindings/rule mypy --strict --cache-dir target/mypy/rule $(shell git ls-files 'examples/rules/*.py')

# Rebuilds those of the built-in components, which are checked in, whose sources have changed.
policies:
	$(XTASK) assets

# Builds the example policies and the example rule that are in Rust.
components:
	$(XTASK) components target/components

# Builds the gateway and the webhook around POLICY.
gateway:
	cargo run --quiet --package bayplan -- policy wrap "$(POLICY)" --into target/gateway

python-policy: target/components/python-predicates.wasm target/components/working-hours-rule.wasm

target/components/working-hours-rule.wasm: examples/rules/working-hours/app.py scripts/requirements.txt wit/rule/rule.wit
	scripts/install-tools python
	mkdir -p $(@D)
	$(CACHE)/python/bin/componentize-py --wit-path wit/rule --world rule componentize --python-path $(<D) app -o $@

target/components/python-predicates.wasm: policies/python-predicates/app.py scripts/requirements.txt $(wildcard wit/*.wit)
	scripts/install-tools python
	mkdir -p $(@D)
	$(CACHE)/python/bin/componentize-py --wit-path wit --world predicates-only componentize --python-path $(<D) app -o $@

# Packs the binary, the components, the WIT and shell completions into target/dist.
PROFILE = release
.PHONY: dist
dist: components
	cargo build --locked --package bayplan --profile $(PROFILE)
	scripts/dist "$(TARGET)/$(PROFILE:dev=debug)/bayplan" target/components

# Flags go in BENCH; see docs/benchmarks.md.
.PHONY: bench
bench: components
	scripts/install-tools python
	$(if $(HAS_GO),go build -C tests/peer -o $(CURDIR)/target/peer .,@echo "Go is missing, so Karpenter is not measured" >&2)
	cargo bench --package bayplan --bench planner -- $(if $(HAS_GO),--peer target/peer) $(BENCH)
	cargo bench --package bayplan --bench planner -- --day
	for rules in tests/bench/rules/*.yaml; do cargo bench --package bayplan --bench planner -- --rules $$rules --repeats 15 || exit; done
	cargo bench --package bayplan-reconcile --bench scale
	scripts/install-tools tools
	PATH="$(BIN):$$PATH" cargo test --release --test system controller::services -- --ignored --nocapture
	PATH="$(BIN):$$PATH" cargo test --release --test system controller_benchmark -- --ignored --nocapture

# Shows the loop on a throwaway control plane.
demo:
	scripts/install-tools tools
	cargo build --package bayplan
	PATH="$(BIN):$$PATH" scripts/demo

# Follows docs/tutorial.md in an empty folder. The first run installs cargo-component, which is slow.
tutorial:
	scripts/install-tools tools cargo-component
	cargo build --package bayplan
	PATH="$(BIN):$$PATH" scripts/with-wasm-rust scripts/follow-tutorial
