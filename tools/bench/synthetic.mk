# A generator of logs, for the reader's tests and benchmarks.

$(BUILD)/synthetic-log: $(BUILD)/obj/tools/bench/synthetic_log.o $(ARCHIVE)
	$(LINK)

bench-programs: $(BUILD)/synthetic-log
