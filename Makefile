PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SYSTEM_PACKAGES := dbus libsystemd-dev mosquitto openssl pkg-config systemd
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT_INSTALL := $(SUDO) apt-get update && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y

.PHONY: demo test test-gateway system-packages

demo: $(VENV)/.demo
	@$(BIN)/kinegate demo $(ARGS)

test: system-packages $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

# What a board installs: no torch, and perhaps an older Python.
test-gateway: system-packages $(VENV)/.test
	$(BIN)/pytest tests/engines tests/gateway $(ARGS)

system-packages:
	@test "$$(dpkg-query -Wf '$${db:Status-Status}\n' $(SYSTEM_PACKAGES) 2>&1 | sort -u)" = installed \
		|| { $(APT_INSTALL) $(SYSTEM_PACKAGES); }

$(BIN)/pip:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { $(APT_INSTALL) python3-venv; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo $(VENV)/.test $(VENV)/.dev: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[demo,$*]'
	@touch $@
