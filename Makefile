# make            build the programs into build/
# make run        as root: install what is missing, build, and sample for a few seconds
# make check      the quick tests: those that need no root, guest or server
# make test       as root: install what the tests need, and run them
# make lint       formatters and linters, and the compiler with warnings as errors
# make bench      as root: measure it beside its peers; also soak and fuzz
# make validate   as root: check this machine's counts against known work, perf and perfquery
# make install    honours PREFIX and DESTDIR, as does uninstall
# make deb, rpm   build a package into build/packages/, as does make portable

VERSION := 0.3.0
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
CLANG ?= clang
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools*/bpftool /usr/lib/linux-tools/*/bpftool \
	/usr/sbin/bpftool) bpftool)
PYTHON ?= /usr/bin/python3

# `make run` starts before there is a compiler.
TRIPLET := $(shell $(CC) -dumpmachine 2>/dev/null)
BPF_ARCH := $(if $(filter aarch64%,$(TRIPLET)),arm64,x86)

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wshadow -Wformat=2 -Wno-format-nonliteral \
	-Wmissing-prototypes $(WERROR)
# Contracting a*b+c into one instruction would change a table's last digit between machines.
OUR_CFLAGS := -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' \
	-DBUILD_FOLDER='"$(BUILD)"' -Iuser -Iinclude \
	-isystem $(BUILD)/skeletons -pthread -ffp-contract=off -ffunction-sections \
	-fdata-sections $(WARNINGS)
BPF_CFLAGS := -std=gnu11 -target bpf -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) -Iinclude \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu \
	-Wall -Wextra -Wno-unused-parameter $(WERROR)
OUR_LDFLAGS := -pthread -Wl,--gc-sections,--as-needed,-z,relro,-z,now

# Each program is one folder of user/, linked with what it uses of user/lib and with these.
SAMPLER_LIBS := -lbpf -lelf -lz -ldeflate -libmad -libumad -ldl -lm
REPORT_LIBS := -lz -ldeflate -lncursesw -ltinfo -lm
TRACE_LIBS := -lbpf -lelf -lz -liberty -lZydis -ldl -lm
# Tests and benchmarks reach into all three.
LIBS = $(SAMPLER_LIBS) $(REPORT_LIBS) $(TRACE_LIBS)

PROGRAMS := $(addprefix $(BUILD)/,bpfsample bpfsample-report bpfsample-trace)
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(shell find $(1) -name '*.c')))
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SKELETONS := $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/skeletons/%.skel.h)
LIBRARY := $(BUILD)/libshared.a
# All code but the programs' main(), for tests and benchmarks.
ARCHIVE := $(BUILD)/libbpfsample.a

LINK = $(CC) $(CFLAGS) $(OUR_LDFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
# Starts a recipe's line. What sudo made in $(BUILD) then goes to the checkout's owner, whose next
# plain make could not write there otherwise.
HAND_BACK := $(if $(SUDO_UID),trap 'chown -fR --from=0 --reference=. $(BUILD) || true' EXIT; \
	trap 'exit 130' INT;)

.PHONY: all run clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS)

$(BUILD)/bpfsample: private LIBS = $(SAMPLER_LIBS)
$(BUILD)/bpfsample: $(call objects_of,user/sampler) $(LIBRARY)
$(BUILD)/bpfsample-report: private LIBS = $(REPORT_LIBS)
$(BUILD)/bpfsample-report: $(call objects_of,user/report) $(LIBRARY)
$(BUILD)/bpfsample-trace: private LIBS = $(TRACE_LIBS)
$(BUILD)/bpfsample-trace: $(call objects_of,user/trace) $(LIBRARY)
$(PROGRAMS):
	$(LINK)

$(LIBRARY): $(call objects_of,user/lib)
$(ARCHIVE): $(filter-out %/main.o,$(call objects_of,user))
$(LIBRARY) $(ARCHIVE):
	@rm -f $@
	@$(AR) rcs $@ $^

# -MD, not -MMD: the skeletons count as system headers, to keep warnings out of generated code.
$(BUILD)/obj/%.o: %.c Makefile | $(SKELETONS)
	@mkdir -p $(@D)
	$(CC) $(OUR_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

# Linking with bpftool drops the DWARF, which would be embedded too.
vpath %.bpf.c bpf tools/bench/programs
$(BUILD)/bpf/%.bpf.o: %.bpf.c $(wildcard include/*.h bpf/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -c -o $@.dwarf $<
	$(BPFTOOL) gen object $@ $@.dwarf

$(BUILD)/skeletons/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf >$@

run: FIRST_RUN = $(BUILD)/bpfsample -i 1 -n 3 -o $(BUILD)/run.log
run:
	@tools/install-packages build
	@echo 'Building into $(BUILD)/'
	@$(HAND_BACK) $(MAKE) -s -j$$(nproc) all
	@echo '$(FIRST_RUN)'
	@$(HAND_BACK) $(FIRST_RUN)

clean:
	rm -rf $(BUILD)

include $(sort $(shell find user -name '*.mk')) $(wildcard tests/*.mk tools/*/*.mk packaging/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
