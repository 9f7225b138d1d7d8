# Each command sets up what it needs, inside this folder. All that it asks for is Python 3.11 or later.

PYTHON ?= python3
OPA_VERSION := 1.17.0
REGAL_VERSION := 0.39.0
OPENSEARCH_VERSION := 3.5
LITELLM_VERSION := 1.108.22
AGENTDOJO_VERSION := 0.1.35

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# The tests start hundreds of processes, and each would otherwise compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

# Stamps. Without npm or micromamba, the tests that need the Node SDK, a coding agent or a missing program skip.
DEMO := .venv/.demo
DEV := .venv/.dev
NODE := $(if $(shell command -v npm),tests/node/node_modules/.installed)
AGENTS := $(if $(shell command -v npm),tests/coding_agents/node_modules/.installed)
TOOLS := $(if $(shell command -v micromamba),.tools/.opa-$(OPA_VERSION)-regal-$(REGAL_VERSION))
DEPLOY_TOOLS := $(if $(shell command -v micromamba),.tools/.deploy)
OPENSEARCH := $(if $(shell command -v micromamba),.tools/.opensearch-$(OPENSEARCH_VERSION))

.PHONY: demo test agents faults lint docs bench protection policy
.SILENT:

demo: $(DEMO)
	$(BIN)/ptc-gateway demo

test: $(DEV) $(NODE) $(AGENTS) $(TOOLS) $(DEPLOY_TOOLS) $(OPENSEARCH)
	$(BIN)/pytest -n 2 $(ARGS)

agents: $(AGENTS)

faults: $(DEV)
	FAULTS=full $(BIN)/pytest tests/faults --timeout 1800 $(ARGS)

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p gateway -p benchmarks -p scripts
	$(BIN)/lint-imports

docs: $(DEV)
	$(BIN)/python -m scripts.reference

# The proxies that the gateway is compared with. `make bench PEERS=` installs neither.
PEERS_DIR ?= .peers
PEERS ?= $(PEERS_DIR)/.litellm-$(LITELLM_VERSION) $(if $(shell command -v micromamba),$(PEERS_DIR)/.nginx)

bench: $(DEV) $(PEERS)
	$(BIN)/python -m benchmarks --peers "$(PEERS_DIR)" $(ARGS)

# A peer that fails to install gets no stamp, and the benchmark skips it.
$(PEERS_DIR)/.litellm-%: | $(DEV)
	echo "Installing the LiteLLM proxy into $(@D)/litellm"
	-$(BIN)/python -m venv --without-pip "$(@D)/litellm" && $(BIN)/uv pip install --quiet --compile-bytecode \
		--python "$(@D)/litellm/bin/python" 'litellm[proxy]==$*' && touch $@

$(PEERS_DIR)/.nginx:
	echo "Installing nginx into $(@D)/nginx"
	-micromamba create --yes --quiet --prefix "$(abspath $(@D))/nginx" --override-channels --channel conda-forge \
		nginx && touch $@

protection: $(DEV) $(PEERS_DIR)/.agentdojo-$(AGENTDOJO_VERSION)
	$(BIN)/python -m benchmarks.protection --agentdojo "$(PEERS_DIR)/agentdojo" $(ARGS)

$(PEERS_DIR)/.agentdojo-%: | $(DEV)
	echo "Installing AgentDojo into $(@D)/agentdojo"
	$(BIN)/python -m venv --without-pip "$(@D)/agentdojo"
	$(BIN)/uv pip install --quiet --python "$(@D)/agentdojo/bin/python" 'agentdojo==$*'
	touch $@

policy: $(DEMO) $(TOOLS)
	$(BIN)/python -m gateway.policy.build

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: add PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(DEMO): pyproject.toml | $(BIN)/pip
	echo "Installing ptc-gateway into .venv"
	$(PIP) -e '.[demo]'
	touch $@

$(DEV): pyproject.toml tests/constraints.txt | $(BIN)/pip
	echo "Installing ptc-gateway and its development tools into .venv"
	$(PIP) --constraint tests/constraints.txt -e '.[dev]'
	touch $@ $(DEMO)

# The SDK asks for Node 22, and npm warns of that, but what the tests use also runs on Node 20.
tests/node/node_modules/.installed: tests/node/package.json
	echo "Installing the Node SDK into tests/node"
	npm install --prefix tests/node --no-package-lock --no-audit --no-fund --no-update-notifier --loglevel=error
	touch $@

# The tests run each agent's own binary, so no install script is needed.
tests/coding_agents/node_modules/.installed: tests/coding_agents/package.json
	echo "Installing Codex and Claude Code into tests/coding_agents"
	npm install --prefix tests/coding_agents --ignore-scripts --no-package-lock --no-audit --no-fund \
		--no-update-notifier --loglevel=error
	touch $@

.tools/.opa-%:
	echo "Installing opa and regal into .tools"
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools" --override-channels --channel conda-forge \
		opa=$(OPA_VERSION) regal=$(REGAL_VERSION)
	touch $@

.tools/.deploy: | $(TOOLS)
	echo "Installing kustomize and docker-compose into .tools/deploy"
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/deploy" --override-channels --channel conda-forge \
		kustomize docker-compose
	touch $@

.tools/.opensearch-%: | $(TOOLS)
	echo "Installing OpenSearch into .tools/opensearch"
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/opensearch" --override-channels --channel conda-forge \
		opensearch=$*
	touch $@
