PYTHON ?= python3
BIN := .venv/bin
GPU := $(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU ' && echo ,gpu)
INSTALLED := .venv/installed$(if $(GPU),-gpu)

# The demo keeps out of t2t_train/, so that your first real run is the only one there and
# t2t-decoder finds it without flags.
DEMO := t2t_demo

.PHONY: install demo test lint

install: $(INSTALLED)

$(INSTALLED): setup.cfg pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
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
		't2t-trainer --problem=multi30k_ende --hparams_set=transformer_tiny_v2 --train_minutes=5'

test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
