# Checks this machine's counts. VALIDATE gives options, as in: make validate VALIDATE='MEM ports'

.PHONY: validate

validate:
	@tools/install-packages build
	@$(HAND_BACK) $(MAKE) -s -j$$(nproc) all $(BUILD)/known_work
	@$(PYTHON) -B tools/validate/validate.py --programs $(BUILD) $(VALIDATE)

$(BUILD)/known_work: private LIBS =
$(BUILD)/known_work: $(BUILD)/obj/tools/validate/known_work.o
	$(LINK)
