# make run             multiplies model shapes, verifies them, and prints the speed beside the vendor's
# make test            runs the tests; those that need a GPU are skipped where there is none
# make test-variants   compiles the kernels' variants for every GPU, and emulates them
# make lint            runs the formatter's and the linters' checks
# make all             builds the library, the program, the Python package and the tests
# Each installs what is missing first. JOBS=N builds and tests on N cores.

BUILD ?= build
JOBS ?= $(shell nproc)
# Tests share the cores, so idle threads must not spin.
CTEST = OMP_WAIT_POLICY=passive ctest --test-dir $(BUILD) -j $$(( $(JOBS) < 12 ? $(JOBS) : 12 )) --output-on-failure
VARIANTS = ^Compiled|^EmulatedHopper|^Emulated.(PortableVariant|Random|Types|Tune|Program|OnGpu|Fp8|Weights|Grouped)
MAKEFLAGS += --no-print-directory

.PHONY: run test test-variants lint format all configure configure-all clean

run: configure
	cmake --build $(BUILD) -j $(JOBS) --target heddle heddle_program
	$(BUILD)/heddle devices
	$(BUILD)/heddle bench

test: all
	$(CTEST) -E '$(VARIANTS)'

test-variants: all
	scripts/install-missing compilers
	$(CTEST) -R '$(VARIANTS)'

lint: configure-all
	scripts/install-missing lint
	cmake --build $(BUILD) -j $(JOBS) --target show_kernel
	scripts/lint $(BUILD)

format:
	scripts/install-missing lint
	scripts/sources | xargs clang-format-22 -i
	build/python-lint/bin/ruff format -q

all: configure-all
	cmake --build $(BUILD) -j $(JOBS)

configure:
	@scripts/install-missing build
	cmake -S . -B $(BUILD) -DHEDDLE_BUILD_TESTS=ON -DCMAKE_UNITY_BUILD=ON --log-level=WARNING

configure-all: configure
	python=$$(scripts/python) && cmake $(BUILD) -DHEDDLE_BUILD_PYTHON=ON -DPython_EXECUTABLE=$$python --log-level=WARNING

clean:
	rm -rf $(BUILD)
