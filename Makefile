# Unless you name a PYTHON, a .venv keeps its own.
PYTHON ?= $(if $(realpath $(BIN)/python),$(BIN)/python,python3)
BIN := .venv/bin
GPU := $(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU ' && echo ,gpu)
INSTALLED := .venv/installed$(if $(GPU),-gpu)

# A .venv that another Python made is made again.
IDENTITY := -c 'import sys; print(sys.version, sys.base_prefix)' 2>/dev/null
STALE := $(shell test "$$($(PYTHON) $(IDENTITY))" = "$$($(BIN)/python $(IDENTITY))" || echo stale)

# Where both TensorFlow 2.22 and tensorflow-text have wheels, and this project runs.
define CHECK_PYTHON
import platform, sys, sysconfig
system = sys.platform, platform.machine()
if system not in [("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "arm64")]:
    sys.exit("TensorFlow has no wheel for %s on %s. Use Linux, WSL or an Arm Mac." % system)
is_usual = sys.implementation.name == "cpython" and sys.maxsize > 2**32
if not (3, 11) <= sys.version_info[:2] <= (3, 14) or not is_usual or sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit("This needs CPython 3.11 to 3.14, 64-bit and with the GIL, for which TensorFlow has "
             "wheels. Yours is %s. Try: make PYTHON=python3.12" % sys.version.split(" (")[0])
endef
export CHECK_PYTHON

# The demo keeps out of t2t_train/, so that your first real run is the only one there and
# t2t-decoder finds it without flags.
DEMO := t2t_demo

.PHONY: install demo test test-all lint stale

install: $(INSTALLED)

$(INSTALLED): setup.cfg pyproject.toml $(STALE)
	@$(PYTHON) -c "$$CHECK_PYTHON"
	$(if $(STALE),$(PYTHON) -m venv --clear .venv,test -x $(BIN)/pip || $(BIN)/python -m ensurepip --default-pip)
	@echo "Installing TensorFlow and the other dependencies. This takes a few minutes, once."
	$(BIN)/pip install --quiet --editable '.[ctranslate2,dev$(GPU)]'
	@touch $@

demo: $(INSTALLED)
	$(BIN)/t2t-trainer --problem=demo_ende --hparams_set=transformer_tiny --train_minutes=1 \
		--data_dir=$(DEMO)/data --output_dir=$(DEMO)/run
	@printf '%s\n' \
		'The old woman gives the child a red ball.' \
		'Today the small dogs do not see the cat.' \
		'The man says that the girl has found a green book in the garden.' > $(DEMO)/sample.en
	@$(BIN)/t2t-decoder --output_dir=$(DEMO)/run \
		--decode_from_file=$(DEMO)/sample.en --decode_to_file=$(DEMO)/sample.de
	@printf '\nSample translations:\n'
	@paste -d '\n' $(DEMO)/sample.en $(DEMO)/sample.de | sed 's/^/  /; n; s/^/    -> /'
	@printf '\n%s\n  %s\n  %s\n' 'That was a synthetic grammar. Next, train on real text:' \
		'source .venv/bin/activate' \
		't2t-trainer --problem=multi30k_ende --train_minutes=5'

PYTEST := $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

test: $(INSTALLED)
	$(PYTEST) -m 'not slow'

test-all: $(INSTALLED)
	$(PYTEST)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
