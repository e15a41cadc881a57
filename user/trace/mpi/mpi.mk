# The MPI programs of the tests and the benchmark.

MPICC ?= mpicc.mpich

$(BUILD)/tidy/tests/programs/mpi_%.ok $(BUILD)/tidy/tools/bench/mpi_%.ok: \
	private OUR_CFLAGS += -isystem /usr/include/$(TRIPLET)/mpich

MPI_LOOPS := $(BUILD)/bench/mpi_loop $(BUILD)/bench/mpi_loop_with_jumps

bench-programs: $(MPI_LOOPS)

$(BUILD)/bench/mpi_loop_with_jumps: private MPI_LOOP_FLAGS := -DWITH_JUMPS

$(MPI_LOOPS): tools/bench/mpi_loop.c
	@mkdir -p $(@D)
	$(MPICC) $(CFLAGS) $(MPI_LOOP_FLAGS) -o $@ $<
