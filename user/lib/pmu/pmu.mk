# The event tables and built-in groups go into the program as one text, each under its file's name.
GROUP_DATA := $(sort $(wildcard user/lib/pmu/data/*/*.txt))

$(BUILD)/group-data.txt: $(GROUP_DATA) $(sort $(dir $(GROUP_DATA)))
	@mkdir -p $(@D)
	cd user/lib/pmu/data && tail -v -n +1 $(GROUP_DATA:user/lib/pmu/data/%=%) >$(abspath $@)

$(BUILD)/obj/user/lib/pmu/data.o: $(BUILD)/group-data.txt
