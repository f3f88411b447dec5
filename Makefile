CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/bayplan
export PATH := $(CACHE)/python/bin:$(CACHE)/tools/bin:$(PATH)

XTASK := cargo run --quiet --package xtask --
SCRIPTS = $(shell git grep -lE '^.!/(usr/)?bin/(env )?(ba)?sh' -- ':!*.md' ':!*.rs')

.PHONY: test tools lint policies

# Installs what is missing, then runs every check.
test: lint
	cargo test --workspace --exclude bayplan
	cargo test --package bayplan --lib --test cli
	cargo test --package bayplan --doc
	cargo test --package bayplan --test system -- --test-threads 2

tools:
	scripts/install-tools tools

lint: tools
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	shellcheck $(SCRIPTS)
	ruff check --no-cache
	ruff format --no-cache --check

# Rebuilds the built-in policy, which is checked in.
policies:
	$(XTASK) default
