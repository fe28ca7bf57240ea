# make run    multiplies model shapes, verifies them, and prints the speed beside the vendor's
# make test   runs the tests; those that need a GPU are skipped where there is none
# make lint   runs the formatter's and the linters' checks
# Each installs what is missing first.

BUILD ?= build
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: run test lint format configure clean

run: configure
	cmake --build $(BUILD) -j $(JOBS) --target heddle heddle_program
	$(BUILD)/heddle bench

test: configure
	cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) -j $$(( $(JOBS) < 12 ? $(JOBS) : 12 )) --output-on-failure

lint: configure
	scripts/install-missing lint
	cmake --build $(BUILD) -j $(JOBS) --target show_kernel
	scripts/lint $(BUILD)

format:
	scripts/install-missing lint
	scripts/sources | xargs clang-format-22 -i

configure:
	@scripts/install-missing build
	cmake -S . -B $(BUILD) -DHEDDLE_BUILD_TESTS=ON --log-level=WARNING

clean:
	rm -rf $(BUILD)
