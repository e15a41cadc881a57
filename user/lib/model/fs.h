/* The names by which the sampler and the reports know a shared file system's block. */
#pragma once

/* A block is named after its mount point. docs/fs-gpu.md explains the fields. */
#define FS_SCOPE "fs"

#define FS_READ "read_bytes"
