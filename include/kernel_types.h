/* The members of kernel types that the BPF programs use. CO-RE finds their places at load time. */
#pragma once

#include <linux/types.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

struct ns_common {
	unsigned int inum;
} KERNEL_TYPE;

struct net {
	struct ns_common ns;
} KERNEL_TYPE;

typedef struct {
	struct net *net;
} KERNEL_TYPE possible_net_t;

struct net_device {
	int ifindex;
	possible_net_t nd_net;
} KERNEL_TYPE;

struct sk_buff {
	struct net_device *dev;
	unsigned int len;
	__u8 encapsulation : 1;
	__u16 inner_transport_header;
	__u16 transport_header;
	unsigned int end;
	unsigned char *head;
	unsigned char *data;
} KERNEL_TYPE;

struct skb_shared_info {
	unsigned short gso_size;
	unsigned short gso_segs;
	unsigned int gso_type;
} KERNEL_TYPE;

/* Bits of gso_type, the same since Linux 4.18. */
#define SKB_GSO_TCPV4 (1 << 0)
#define SKB_GSO_TCPV6 (1 << 4)
#define SKB_GSO_SCTP (1 << 14)
#define SKB_GSO_UDP_L4 (1 << 17)

struct kernfs_node {
	__u64 id;
} KERNEL_TYPE;

struct cgroup_root {
	int hierarchy_id;
} KERNEL_TYPE;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} KERNEL_TYPE;

struct cgroup {
	struct cgroup_subsys_state self;
	int level;
	struct kernfs_node *kn;
	struct cgroup_subsys_state *subsys[1];
	struct cgroup_root *root;
} KERNEL_TYPE;

enum cgroup_subsys_id {
	cpuset_cgrp_id,
	cpu_cgrp_id,
	cpuacct_cgrp_id,
	memory_cgrp_id,
	freezer_cgrp_id
};

struct page_counter {
	unsigned long watermark;
} KERNEL_TYPE;

/* It starts with its struct cgroup_subsys_state. */
struct mem_cgroup {
	struct page_counter memory;
} KERNEL_TYPE;

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
} KERNEL_TYPE;

struct qstr {
	const unsigned char *name;
} KERNEL_TYPE;

struct dentry {
	struct qstr d_name;
} KERNEL_TYPE;

struct path {
	struct dentry *dentry;
} KERNEL_TYPE;

struct file {
	struct path f_path;
} KERNEL_TYPE;

struct mm_struct {
	unsigned long exec_vm;
} KERNEL_TYPE;

struct vm_area_struct {
	unsigned long vm_start, vm_end;
	const struct vm_operations_struct *vm_ops;
	struct file *vm_file;
} KERNEL_TYPE;

struct upid {
	int nr;
} KERNEL_TYPE;

struct pid {
	struct upid numbers[1]; /* the first is that of the initial namespace */
} KERNEL_TYPE;

struct signal_struct {
	int nr_threads;
} KERNEL_TYPE;

struct task_struct {
	unsigned int on_cpu; /* one byte in later kernels; CO-RE resizes only unsigned loads */
	int pid;
	int tgid;
	char comm[16];
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct signal_struct *signal;
	struct css_set *cgroups;
} KERNEL_TYPE;
