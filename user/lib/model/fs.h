/* The names by which the sampler and the reports know a shared file system's block. */
#pragma once

/* A block is named after its mount point. docs/fs-gpu.md explains the fields. */
#define FS_SCOPE "fs"

#define FS_READ "read_bytes"
#define FS_WRITTEN "write_bytes"
#define FS_READS "reads"
#define FS_WRITES "writes"
#define FS_METADATA_OPS "metadata_ops"
#define FS_READ_TIME "read_s"
#define FS_WRITE_TIME "write_s"
#define FS_METADATA_TIME "metadata_s"
#define FS_RETRANSMISSIONS "retransmissions"
#define FS_TIMEOUTS "timeouts"
