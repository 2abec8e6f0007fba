// The members of kernel structures that the BPF programs read. libbpf finds their offsets in the running kernel's BTF.
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
  struct list_head *next, *prev;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned level;
  struct upid numbers[1];
};
typedef struct {
  int counter;
} atomic_t;
struct signal_struct {
  atomic_t live;
};
struct super_block {
  __u32 s_dev;
};
struct inode {
  __u16 i_mode;
  unsigned long i_ino;
  __u32 i_rdev;
  struct super_block* i_sb;
};
struct qstr {
  const unsigned char* name;
};
struct dentry {
  struct qstr d_name;
};
struct path {
  struct dentry* dentry;
};
struct file {
  unsigned f_mode;
  struct path f_path;
  struct inode* f_inode;
  void* private_data;
};
struct fdtable {
  unsigned max_fds;
  struct file** fd;
};
struct files_struct {
  struct fdtable* fdt;
};
struct task_struct {
  unsigned __state;
  unsigned flags;
  unsigned in_iowait : 1;
  int pid, tgid;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  char comm[16];
  struct files_struct* files;
  struct signal_struct* signal;
};
struct in6_addr {
  __u8 bytes[16];
};
struct sock_common {
  __be32 skc_daddr, skc_rcv_saddr;
  __be16 skc_dport;
  __u16 skc_num;
  unsigned short skc_family;
  struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};
struct sock {
  struct sock_common __sk_common;
  __u16 sk_protocol;
  struct socket* sk_socket;
};
struct socket {
  struct file* file;
  struct sock* sk;
};
struct sockaddr_un {
  char sun_path[108];
};
struct unix_address {
  int len;
  struct sockaddr_un name[];
};
struct unix_sock {
  struct unix_address* addr;
  struct sock* peer;
};
struct epoll_filefd {
  struct file* file;
  int fd;
};
struct epitem {
  struct list_head rdllink;
  struct epoll_filefd ffd;
};
struct eventpoll {
  struct list_head rdllist;
};
struct block_device {
  __u32 bd_dev;
};
struct bvec_iter {
  unsigned bi_size;
};
struct bio {
  struct block_device* bi_bdev;
  unsigned bi_opf;
  struct bvec_iter bi_iter;
};

#pragma clang attribute pop

enum {
  TASK_UNINTERRUPTIBLE = 0x2,
  PF_EXITING = 0x4,
  PF_KTHREAD = 0x200000,
  FMODE_WRITE = 0x2,
  TIMER_SOFTIRQ = 1,
  NET_RX_SOFTIRQ = 3,
  REQ_OP_MASK = 0xff,
  REQ_OP_WRITE = 1,
  AF_UNIX = 1,
  AF_INET = 2,
  AF_INET6 = 10,
  S_IFMT = 0170000,
  S_IFSOCK = 0140000,
  S_IFBLK = 0060000,
  S_IFCHR = 0020000,
  S_IFIFO = 0010000,
};
