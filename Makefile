# A thin front for ci/setup.sh and the CMake presets. docs/building.md lists the variables.
BUILD ?= build
PRESET ?= default
JOBS ?= $(shell nproc)
TOOLS ?= $(BUILD)/tools
DIST ?= dist
FOREIGN ?= xla ipex lazy
python = $$(realpath -s "$$(command -v "$(or $(PYTHON),python3)")")
export LIBTORCH PYTHON
MAKEFLAGS += --no-print-directory

.PHONY: run build wheel package workloads rehearse rehearsal test-rehearsal gpu-acceptance test test-sanitized test-long test-foreign test-parity test-wheel lint format configure tools

run: build
	"$(BUILD)/bin/assay" run $(ARGS)

build: configure
	cmake --build "$(BUILD)" --parallel $(JOBS) --target programs

wheel:
	"$(or $(PYTHON),python3)" -m pip wheel --no-deps --no-build-isolation --wheel-dir "$(DIST)" \
	  --config-settings build-dir="$(abspath $(BUILD))" .

package: build
	cpack --config "$(BUILD)/CPackConfig.cmake" -B "$(BUILD)"

# Records the shipped workloads again. PYTHON must have torch and Transformers.
workloads: build
	set -e; for name in llama moe vit resnet; do \
	  "$(BUILD)/bin/assay" record --out examples/workloads/$$name.workload --steps 3 -- \
	    "$(or $(PYTHON),python3)" examples/workloads/train.py $$name; \
	done

# These need a CUDA build of PYTHON's torch. REHEARSAL takes the options of rehearse.py.
rehearse: rehearsal
	python3 tests/rehearsal/rehearse.py --build "$(BUILD)" $(REHEARSAL) -- assay $(or $(ARGS),run)

rehearsal: build
	@test -d "$(BUILD)/tests/rehearsal" || \
	  { echo "assay: the rehearsal needs a torch of 2.9 or later for CUDA 13; set PYTHON" >&2; exit 2; }
	cmake --build "$(BUILD)" --parallel $(JOBS) --target assay_rehearsal

test-rehearsal: rehearsal gpu-acceptance tools
	ASSAY_BIN="$(abspath $(BUILD))/bin" ASSAY_PYTHON="$(python)" \
	  "$(TOOLS)/bin/pytest" -q $(or $(TESTS),tests/rehearsal)

gpu-acceptance: build
	cmake --install "$(BUILD)" --strip --prefix "$(BUILD)/gpu-acceptance" >/dev/null
	cp ci/acceptance.py tests/parity/bare_loop.py "$(BUILD)/gpu-acceptance"
	@echo 'assay: on a machine with a GPU and this torch, run: python $(BUILD)/gpu-acceptance/acceptance.py'

configure:
	ci/setup.sh "$(BUILD)"
	cmake --preset $(PRESET) -B "$(BUILD)" -C "$(BUILD)/setup.cmake" --log-level=NOTICE

tools:
	ci/setup-tools.sh "$(TOOLS)"

test: export PATH := $(abspath $(TOOLS))/bin:$(PATH)
test: configure tools
	cmake --build "$(BUILD)" --parallel $(JOBS)
	ctest --test-dir "$(BUILD)" --output-on-failure --no-tests=error $(CTEST_ARGS)

test-long: configure tools
	cmake --build "$(BUILD)" --parallel $(JOBS)
	ASSAY_BIN="$(abspath $(BUILD))/bin" "$(TOOLS)/bin/pytest" tests/long
	$(MAKE) test-foreign
	$(MAKE) test-sanitized

# Each vendor's package needs a torch of its own, and so a build of its own.
test-foreign: tools
	set -e; for name in $(FOREIGN); do \
	  folder="$(abspath $(BUILD))/foreign/$$name"; \
	  ci/setup-foreign.sh "$$folder" $$name; \
	  $(MAKE) build BUILD="$$folder" LIBTORCH= PYTHON="$$folder/python/bin/python"; \
	  ASSAY_BIN="$$folder/bin" ASSAY_PYTHON="$$folder/python/bin/python" \
	    "$(TOOLS)/bin/pytest" tests/foreign/test_$$name.py $(PYTEST_ARGS); \
	done

# assay's own tests under AddressSanitizer and UBSan, in a build of their own.
test-sanitized:
	$(MAKE) test BUILD="$(BUILD)/sanitized" TOOLS="$(TOOLS)" PRESET=sanitized CTEST_ARGS="-L self --parallel $(JOBS) $(CTEST_ARGS)"

# PYTHON must have torch and the packages of tests/parity/requirements.txt.
test-parity: configure
	cmake --build "$(BUILD)" --parallel $(JOBS) --target parity_programs
	ASSAY_BIN="$(abspath $(BUILD))/bin" "$(or $(PYTHON),python3)" -m pytest -q tests/parity

# PYTHON must be as for test-parity.
test-wheel: tools
	ASSAY_BIN="$(abspath $(BUILD))/bin" ASSAY_PYTHON="$(python)" "$(TOOLS)/bin/pytest" -q $(or $(TESTS),tests/wheel)

lint: configure tools
	ci/lint.sh "$(BUILD)" "$(TOOLS)"

format: tools
	ci/lint.sh --format "$(TOOLS)"
