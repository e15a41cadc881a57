$(BUILD)/bpfsample-trace: private LIBS += -liberty
