# The MPI programs of the tests and the benchmark.

MPICC ?= mpicc.mpich

$(BUILD)/tidy/tests/programs/mpi_%.ok $(BUILD)/tidy/tools/bench/mpi_%.ok: \
	private OUR_CFLAGS += -isystem /usr/include/$(TRIPLET)/mpich

bench-programs: $(BUILD)/bench/mpi_loop

$(BUILD)/bench/mpi_loop: tools/bench/mpi_loop.c
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) -o $@ $<
