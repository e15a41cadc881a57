# The benchmark. BENCH picks parts and options, as in: make bench BENCH='packet --effort 3'

BENCH_BPF := $(wildcard tools/bench/programs/*.bpf.c)
BENCH_SOURCES := $(filter-out $(BENCH_BPF),$(wildcard tools/bench/programs/*.c))
BENCH_SKELETONS := $(BENCH_BPF:tools/bench/programs/%.bpf.c=$(BUILD)/skeletons/%.skel.h)

.PHONY: bench bench-programs

bench:
	tools/install-packages bench
	@$(HAND_BACK) $(MAKE) -s -j$$(nproc) all bench-programs
	@$(HAND_BACK) env -u SUDO_UID -u SUDO_GID BUILD=$(BUILD) \
		$(PYTHON) -B tools/bench/bench.py $(BENCH)

bench-programs: $(BENCH_SOURCES:tools/bench/programs/%.c=$(BUILD)/bench/%)

$(BENCH_SOURCES:%.c=$(BUILD)/obj/%.o) $(BENCH_SOURCES:%.c=$(BUILD)/tidy/%.ok): | $(BENCH_SKELETONS)

$(BUILD)/bench/%: $(BUILD)/obj/tools/bench/programs/%.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK)

# Known loads that the tests use too.
bench-programs: $(BUILD)/bench/touch_pages $(BUILD)/bench/task_load

$(BUILD)/bench/%: $(BUILD)/obj/tests/programs/%.o
	@mkdir -p $(@D)
	$(LINK)

# Unoptimised, a function starts with a push.
$(BUILD)/obj/tools/bench/programs/call_loop.o: private override CFLAGS += -O0 -fcf-protection=none
