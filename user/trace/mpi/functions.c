#include "trace/mpi/functions.h"

#include <fnmatch.h>

#include "lib/base/alloc.h"
#include "lib/base/span.h"

#define SENDING BUFFER, COUNT, TYPE, DEST, TAG
#define RECEIVING RECV_BUFFER, RECV_COUNT, RECV_TYPE, SOURCE, RECV_TAG
#define SENT BUFFER, COUNT, TYPE
#define SENT_BY_RANK BUFFER, COUNTS, OTHER, TYPE
#define RECEIVED RECV_BUFFER, RECV_COUNT, RECV_TYPE
#define RECEIVED_BY_RANK RECV_BUFFER, RECV_COUNTS, OTHER, RECV_TYPE
#define FOUR_OTHERS OTHER, OTHER, OTHER, OTHER
#define REDUCED OTHER, OTHER, COUNT, TYPE, OTHER

/* A row ends where its function's members do. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* clang-format off */
/* The first row that matches counts. */
static const struct mpi_function functions[] = {
	{ "Init Init_thread", KIND_INIT, { WORLD_HANDLE, SELF_HANDLE } },
	{ "Finalize", KIND_FINALIZE },

	{ "Send Ssend Rsend", KIND_TRANSFER, { SENDING, COMM } },
	{ "Bsend", KIND_TRANSFER, { SENDING, COMM }, .is_buffered = true },
	{ "Recv", KIND_TRANSFER, { RECEIVING, COMM, STATUSES } },
	{ "Sendrecv", KIND_TRANSFER, { SENDING, RECEIVING, COMM, STATUSES } },
	{ "Sendrecv_replace", KIND_TRANSFER, { SENDING, SOURCE, RECV_TAG, COMM, STATUSES } },
	{ "Isend Issend Irsend", KIND_BEGIN, { SENDING, COMM, NEW_HANDLE } },
	{ "Ibsend", KIND_BEGIN, { SENDING, COMM, NEW_HANDLE }, .is_buffered = true },
	{ "Irecv", KIND_BEGIN, { RECEIVING, COMM, NEW_HANDLE } },
	{ "Send_init Ssend_init Rsend_init", KIND_PREPARE, { SENDING, COMM, NEW_HANDLE } },
	{ "Bsend_init", KIND_PREPARE, { SENDING, COMM, NEW_HANDLE }, .is_buffered = true },
	{ "Recv_init", KIND_PREPARE, { RECEIVING, COMM, NEW_HANDLE } },
	{ "Start", KIND_START, { HANDLES } },
	{ "Startall", KIND_START, { LENGTH, HANDLES } },
	{ "Wait", KIND_COMPLETE, { HANDLES, STATUSES } },
	{ "Waitall", KIND_COMPLETE, { LENGTH, HANDLES, STATUSES } },
	{ "Waitany", KIND_COMPLETE, { LENGTH, HANDLES, DONE_INDICES, STATUSES } },
	{ "Waitsome Testsome", KIND_COMPLETE, { LENGTH, HANDLES, DONE_COUNT, DONE_INDICES, STATUSES } },
	{ "Test", KIND_COMPLETE, { HANDLES, FLAG, STATUSES } },
	{ "Testall", KIND_COMPLETE, { LENGTH, HANDLES, FLAG, STATUSES } },
	{ "Testany", KIND_COMPLETE, { LENGTH, HANDLES, DONE_INDICES, FLAG, STATUSES } },
	{ "Request_free", KIND_FREE_REQUEST, { HANDLES } },
	{ "Probe Iprobe Request_get_status Buffer_detach Abort", KIND_COUNTED },

	{ "Barrier", KIND_COLLECTIVE, { COMM },
	  .collective = { "barrier", "" } },
	{ "Bcast", KIND_COLLECTIVE, { OTHER, COUNT, TYPE, ROOT, COMM },
	  .collective = { "bcast", "sot", SHARE_ONE_AT_ROOT, SHARE_ONE_OFF_ROOT } },
	{ "Reduce", KIND_COLLECTIVE, { REDUCED, ROOT, COMM },
	  .collective = { "reduce", "sfot", SHARE_ONE, SHARE_ONE_AT_ROOT } },
	{ "Allreduce", KIND_COLLECTIVE, { REDUCED, COMM },
	  .collective = { "allreduce", "sft", SHARE_ONE, SHARE_ONE } },
	{ "Scan", KIND_COLLECTIVE, { REDUCED, COMM },
	  .collective = { "scan", "sft", SHARE_ONE, SHARE_ONE, true } },
	{ "Exscan", KIND_COLLECTIVE, { REDUCED, COMM },
	  .collective = { "exscan", "sft", SHARE_ONE, SHARE_ONE, true } },
	{ "Reduce_scatter", KIND_COLLECTIVE, { OTHER, OTHER, COUNTS, TYPE, OTHER, COMM },
	  .collective = { "reducescatter", "Sft", SHARE_EACH, SHARE_ONE } },
	{ "Reduce_scatter_block", KIND_COLLECTIVE, { REDUCED, COMM },
	  .collective = { "reducescatter", "Sft", SHARE_EACH, SHARE_ONE } },
	{ "Gather", KIND_COLLECTIVE, { SENT, RECEIVED, ROOT, COMM },
	  .collective = { "gather", "srott", SHARE_ONE, SHARE_EACH_AT_ROOT } },
	{ "Gatherv", KIND_COLLECTIVE, { SENT, RECEIVED_BY_RANK, ROOT, COMM },
	  .collective = { "gatherv", "sRott", SHARE_ONE, SHARE_EACH_AT_ROOT } },
	{ "Scatter", KIND_COLLECTIVE, { SENT, RECEIVED, ROOT, COMM },
	  .collective = { "scatter", "srott", SHARE_EACH_AT_ROOT, SHARE_ONE } },
	{ "Scatterv", KIND_COLLECTIVE, { SENT_BY_RANK, RECEIVED, ROOT, COMM },
	  .collective = { "scatterv", "Srott", SHARE_EACH_AT_ROOT, SHARE_ONE } },
	{ "Allgather", KIND_COLLECTIVE, { SENT, RECEIVED, COMM },
	  .collective = { "allgather", "srtt", SHARE_ONE, SHARE_EACH } },
	{ "Allgatherv", KIND_COLLECTIVE, { SENT, RECEIVED_BY_RANK, COMM },
	  .collective = { "allgatherv", "sRtt", SHARE_ONE, SHARE_EACH } },
	{ "Alltoall", KIND_COLLECTIVE, { SENT, RECEIVED, COMM },
	  .collective = { "alltoall", "srtt", SHARE_EACH, SHARE_EACH } },
	{ "Alltoallv", KIND_COLLECTIVE, { SENT_BY_RANK, RECEIVED_BY_RANK, COMM },
	  .collective = { "alltoallv", "+S+Rtt", SHARE_EACH, SHARE_EACH } },

	{ "Comm_dup", KIND_NEW_COMM, { COMM, NEW_HANDLE } },
	{ "Comm_dup_with_info", KIND_NEW_COMM, { COMM, OTHER, NEW_HANDLE } },
	{ "Comm_split", KIND_NEW_COMM, { COMM, COLOUR, KEY, NEW_HANDLE } },
	{ "Cart_create", KIND_NEW_COMM, { COMM, LENGTH, DIMENSIONS, OTHER, REORDER, NEW_HANDLE } },
	{ "Comm_free Comm_disconnect", KIND_FORGET_COMM, { HANDLES } },
	{ "Comm_rank", KIND_COMM_RANK, { COMM, ANSWER } },
	{ "Comm_size", KIND_COMM_SIZE, { COMM, ANSWER } },
	/* Their members stay unknown, which matters only once they carry a message. */
	{ "Comm_create Cart_sub", KIND_FORGET_COMM, { OTHER, OTHER, NEW_HANDLE } },
	{ "Comm_create_group", KIND_FORGET_COMM, { OTHER, OTHER, OTHER, NEW_HANDLE } },
	{ "Comm_split_type", KIND_FORGET_COMM, { FOUR_OTHERS, NEW_HANDLE } },
	{ "Graph_create", KIND_FORGET_COMM, { FOUR_OTHERS, OTHER, NEW_HANDLE } },
	{ "Dist_graph_create", KIND_FORGET_COMM, { FOUR_OTHERS, FOUR_OTHERS, NEW_HANDLE } },
	{ "Dist_graph_create_adjacent", KIND_FORGET_COMM,
	  { FOUR_OTHERS, FOUR_OTHERS, OTHER, NEW_HANDLE } },

	{ "Type_contiguous", KIND_NEW_TYPE, { COUNT, TYPE, NEW_HANDLE } },
	{ "Type_vector Type_hvector Type_create_hvector Type_create_*indexed_block", KIND_NEW_TYPE,
	  { COUNT, BLOCK_LENGTH, OTHER, TYPE, NEW_HANDLE } },
	{ "Type_indexed Type_hindexed Type_create_hindexed", KIND_NEW_TYPE,
	  { LENGTH, BLOCK_LENGTHS, OTHER, TYPE, NEW_HANDLE } },
	{ "Type_struct Type_create_struct", KIND_NEW_TYPE,
	  { LENGTH, BLOCK_LENGTHS, OTHER, BLOCK_TYPES, NEW_HANDLE } },
	{ "Type_create_subarray", KIND_NEW_TYPE,
	  { LENGTH, OTHER, DIMENSIONS, OTHER, OTHER, TYPE, NEW_HANDLE } },
	{ "Type_create_resized", KIND_NEW_TYPE, { TYPE, OTHER, OTHER, NEW_HANDLE } },
	{ "Type_dup", KIND_NEW_TYPE, { TYPE, NEW_HANDLE } },
	{ "Type_free", KIND_FORGET_TYPE, { HANDLES } },
	{ "Type_create_darray", KIND_FORGET_TYPE, { FOUR_OTHERS, FOUR_OTHERS, OTHER, NEW_HANDLE } },
	{ "Type_size", KIND_TYPE_SIZE, { TYPE, ANSWER } },

	{ "*[Nn]eighbor_all*", KIND_REFUSED, .refusal = "neighbour collectives" },
	{ "Ibarrier Ibcast Iall* Igather* Iscatter* Ireduce* Iscan Iexscan Comm_idup*", KIND_REFUSED,
	  .refusal = "non-blocking collectives" },
	{ "Barrier_init Bcast_init All*_init Gather*_init Scatter*_init Reduce*_init Scan_init "
	  "Exscan_init", KIND_REFUSED, .refusal = "persistent collectives" },
	{ "Intercomm_* Comm_accept Comm_connect Comm_join", KIND_REFUSED,
	  .refusal = "intercommunicators" },
	{ "Comm_spawn*", KIND_REFUSED, .refusal = "spawned processes" },
	{ "Win_* Put Get Rput Rget *[Aa]ccumulate Fetch_and_op Compare_and_swap", KIND_REFUSED,
	  .refusal = "one-sided communication" },
	{ "File_*", KIND_REFUSED, .refusal = "MPI-IO" },
	{ "Cancel", KIND_REFUSED, .refusal = "cancelled requests" },
	{ "Grequest_start", KIND_REFUSED, .refusal = "generalised requests" },
	{ "Session_init Comm_create_from_group", KIND_REFUSED, .refusal = "sessions" },

	/* So that what a later standard adds is never left out in silence. */
	{ "*", KIND_REFUSED, .refusal = "action for this function" },
};

/* They move no data between ranks, or cannot be used without a function that is refused. */
static const char local_functions[] =
	"*_c2f *_f2c *_c2f08 *_f082[cf] *_f2f08 *_toint *_fromint *rrhandler* *_keyval Keyval_* *_attr "
	"Attr_* *_[gs]et_name *_[gs]et_info Comm_group Comm_remote_group Win_get_group Group_* Info_* T_* Type_* Status_* Op_* Error_* "
	"Add_error_* Remove_error_* Aint_* Abi_* Address Get_address Get_count Get_elements* "
	"Get_*version Get_processor_name Get_hw_resource_info Alloc_mem Free_mem Buffer_attach "
	"Pack* Unpack* Reduce_local Wtime Wtick Initialized Finalized Query_thread Is_thread_main "
	"Pcontrol Test_cancelled Grequest_complete Dims_create Topo_test Cartdim_get Cart_get "
	"Cart_rank Cart_coords Cart_shift Cart_map Graphdims_get Graph_get Graph_map "
	"*raph_neighbors* Comm_compare Comm_test_inter Comm_remote_size Comm_get_parent *_port "
	"Lookup_name Publish_name Unpublish_name Register_datarep File_get_* Session_get_* "
	"Session_finalize Win_shared_query Delete_error_* GPU_query_support Query_*_support";
/* clang-format on */

static bool matches_any(const char *patterns, const char *name)
{
	struct span rest = span_of(patterns), word;
	char pattern[64];

	while ((word = span_take_word(&rest)).length)
		if (span_copy(word, pattern, sizeof(pattern)) && fnmatch(pattern, name, 0) == 0)
			return true;
	return false;
}

bool function_has_large_counts(const char *name)
{
	return fnmatch("*_c", name, 0) == 0;
}

const struct mpi_function *function_find(const char *name)
{
	size_t length = strlen(name) - (function_has_large_counts(name) ? 2 : 0);
	AUTO_FREE char *plain = span_dup((struct span){ name, length });
	const struct mpi_function *function = functions;

	while (!matches_any(function->names, plain))
		function++;
	if (function->kind == KIND_REFUSED && matches_any(local_functions, plain))
		return NULL;
	return function;
}
