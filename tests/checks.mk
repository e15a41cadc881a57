# Tests and linters. Included by the Makefile.

JOBS := -j$(shell nproc)
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))

ours = $(wildcard $(shell git -c safe.directory='*' ls-files -co --exclude-standard -- $(1)))
C_FILES = $(call ours,'*.c' '*.h')
SCRIPTS = $(shell grep -lE '^\#(!/.*sh\b| shellcheck shell)' $(call ours,.ci tools tests packaging))

.PHONY: check test test-unit test-system run-unit-tests soak lint format

PYTEST = $(PYTHON) -B -m pytest -p no:cacheprovider -q

# It uses the objects of plain `make`, so the unit tests run without the sanitizers here.
# The system tests mostly wait for records, so three files at once gain even on two CPUs.
check:
	@tools/install-packages check
	@$(HAND_BACK) $(MAKE) -s $(JOBS) all $(BUILD)/synthetic-log run-unit-tests
	@$(HAND_BACK) QUICK_TESTS=1 $(PYTEST) -n 3 --dist loadfile $(TESTS)

test:
	tools/install-packages test
	$(MAKE) -s test-unit
	$(MAKE) -s test-system

test-unit:
	@$(HAND_BACK) $(MAKE) $(JOBS) BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' run-unit-tests

# TESTS picks some, as in: make test-system TESTS='-k traffic'
# pytest's status is 5 if it was left with no test, which one of the two runs may be.
test-system:
	@$(HAND_BACK) $(MAKE) $(JOBS) all $(BUILD)/synthetic-log
	@$(HAND_BACK) $(PYTEST) -rs -n 2 --dist loadfile -m 'not alone' $(TESTS); first=$$?; \
		$(PYTEST) -rs -m alone $(TESTS); \
		case $$first$$? in 00 | 05 | 50) ;; *) exit 1 ;; esac

# gcc 13 turns this on, and then ignores the alignment of local variables.
run-unit-tests: export ASAN_OPTIONS := detect_stack_use_after_return=0
run-unit-tests: $(UNIT_TESTS:$(BUILD)/unit/%=run-unit-%)

run-unit-%: $(BUILD)/unit/%
	@$< >$<.log 2>&1 || { cat $<.log; exit 1; }
	@echo "$*: $$(grep -E '^\[  (PASSED|SKIPPED) +\] [0-9]|^skipped' $<.log | tr -s '\n ' ' ')"

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) -lcmocka

# Too long for CI.
soak: all
	@$(HAND_BACK) BUILD=$(BUILD) tools/soak

lint:
	clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) tools/check_includes.py user
	shellcheck -x $(SCRIPTS)
	$(PYTHON) -m flake8 $(call ours,'*.py')
	$(if $(call ours,'tools/*.py'),MYPYPATH=tools/bench $(PYTHON) -m mypy --strict \
		--explicit-package-bases --cache-dir $(BUILD)/mypy \
		$(call ours,'tools/*.py'))
	$(MAKE) -s $(JOBS) BUILD=$(BUILD)/lint WERROR=-Werror all bench-programs \
		$(patsubst %.c,$(BUILD)/lint/tidy/%.ok,$(filter %.c,$(C_FILES)))

# The analyzer spends nearly all of lint's time on the few functions whose paths it cannot exhaust.
# This is how many states it explores in each. For its own default: make lint TIDY_NODES=225000
TIDY_NODES ?= 40000
TIDY_FLAGS = -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

$(BUILD)/tidy/%.bpf.ok: %.bpf.c .clang-tidy $(wildcard include/*.h bpf/*.h)
	clang-tidy --quiet $< -- $(BPF_CFLAGS) $(TIDY_FLAGS)
	@mkdir -p $(@D) && touch $@

# The analyzer assumes that functions of system headers never free memory, as libbpf's do.
$(BUILD)/tidy/%.ok: %.c .clang-tidy | $(SKELETONS)
	clang-tidy --quiet $< -- $(OUR_CFLAGS) --no-system-header-prefix=bpf/ $(TIDY_FLAGS)
	@mkdir -p $(@D) && $(CLANG) $(OUR_CFLAGS) -w -MM -MP -MT $@ -MF $@.d $< && touch $@
-include $(shell find $(BUILD)/tidy -name '*.d' 2>/dev/null)

format:
	clang-format -i $(C_FILES)
