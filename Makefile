PYTHON ?= python3.15
BIN := .venv/bin
PIP := $(BIN)/pip --disable-pip-version-check
# Many tests wait for a server, so two cores keep three runners busy.
RUNNERS ?= 3

.PHONY: run test lint bench peers benchmark-peers servers releases reference constraints

## Show this repository's own history at http://127.0.0.1:8080
run: .venv/installed
	TIDINGS_DATA="$${TIDINGS_DATA:-.data}" exec $(BIN)/tidings up . --every 2s

## Run the tests
test: .venv/installed-dev peers servers releases
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n $(RUNNERS) --dist loadfile --no-loadscope-reorder $(ARGS)

## Check style, types and the direction of imports
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

## Time Tidings beside its peers: make bench ARGS="REPOSITORY... --mailbox PATH"
bench: .venv/installed-dev benchmark-peers servers
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks $(ARGS)

## Write docs/options.md from the retrievers' declarations
reference: .venv/installed
	$(BIN)/python docs/write_options.py > docs/options.md

constraints: .venv/installed-dev
	{ head -n 1 constraints.txt; $(PIP) freeze --exclude-editable; } > constraints.new && mv constraints.new constraints.txt

LIZARD := $(shell grep ^lizard== constraints.txt)

# Most peers are GPL and all have dependencies of their own, so each lives apart and is only ever run as a program.
# Perceval imports nntplib, which Python 3.13 removed, and Graal and King Arthur depend on Perceval.
peers: | $(BIN)/python3.15
	tests/install-environment .peers/perceval 3.11 perceval==1.6.1
	tests/install-environment .peers/graal 3.11 graal==1.2.12 $(LIZARD)

# GitPython 3.3 runs `git config set`, which needs git 2.46.
benchmark-peers: peers
	tests/install-environment .peers/arthur 3.11 kingarthur==0.2.5
	tests/install-environment .peers/pydriller 3.15 pydriller==2.12 'gitpython<3.3' $(LIZARD)

## Install the real servers and the browser that the tests start
servers: | $(BIN)/python3.15
	tests/install-servers

## Install the released commits whose stores and documented examples must keep working
releases: | $(BIN)/python3.15
	tests/install-releases

$(BIN)/python3.15:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 15))' || \
		{ echo "PYTHON=$(PYTHON) is not Python 3.15; run make with PYTHON=/path/to/python3.15" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python3.15
	$(PIP) install -q -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python3.15
	$(PIP) install -q -c constraints.txt -e '.[all]' --group dev
	touch $@ .venv/installed
