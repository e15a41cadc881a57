# The assembler includes it, so the compiler's list of dependencies lacks it.
$(BUILD)/obj/user/lib/model/profile.o: user/lib/model/binary_kinds.txt
