$(BUILD)/bpfsample-trace: private LIBS += -lZydis
