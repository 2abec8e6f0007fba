// For the BPF programs: from a descriptor to a wait_file. A read that fails gives zeros.
#pragma once

static __always_inline void send_unix_names_once(struct unix_sock* socket, const struct wait_file* file);

static __always_inline struct file* file_at(struct task_struct* task, __u32 descriptor) {
  struct fdtable* table = BPF_CORE_READ(task, files, fdt);
  struct file* file = 0;
  if (descriptor < BPF_CORE_READ(table, max_fds)) {
    bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + descriptor);
  }
  return file;
}

static __always_inline void describe_socket(struct socket* socket, struct wait_file* out) {
  struct sock* sock = BPF_CORE_READ(socket, sk);
  const unsigned family = BPF_CORE_READ(sock, __sk_common.skc_family);
  out->type = WAIT_FILE_SOCKET;
  if (family == AF_UNIX) {
    out->type = WAIT_FILE_UNIX;
    out->peer_inode = BPF_CORE_READ((struct unix_sock*)sock, peer, sk_socket, file, f_inode, i_ino);
    send_unix_names_once((struct unix_sock*)sock, out);
    return;
  }
  if (family == AF_INET) {
    bpf_core_read(out->local, 4, &sock->__sk_common.skc_rcv_saddr);
    bpf_core_read(out->remote, 4, &sock->__sk_common.skc_daddr);
  } else if (family == AF_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
    out->is_ipv6 = 1;
    bpf_core_read(out->local, 16, &sock->__sk_common.skc_v6_rcv_saddr);
    bpf_core_read(out->remote, 16, &sock->__sk_common.skc_v6_daddr);
  } else {
    return;
  }
  out->type = WAIT_FILE_INET;
  out->protocol = BPF_CORE_READ(sock, sk_protocol);
  out->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
  out->remote_port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
}

// `out` must be zeroed.
static __always_inline void describe_file(struct file* file, int descriptor, struct wait_file* out) {
  if (!file) return;
  struct inode* inode = BPF_CORE_READ(file, f_inode);
  const unsigned format = BPF_CORE_READ(inode, i_mode) & S_IFMT;
  out->descriptor = descriptor;
  out->inode = BPF_CORE_READ(inode, i_ino);
  if (format == S_IFSOCK) {
    describe_socket(BPF_CORE_READ(file, private_data), out);
    return;
  }
  if (format == S_IFBLK || format == S_IFCHR) {
    out->type = format == S_IFBLK ? WAIT_FILE_DISK : WAIT_FILE_DEVICE;
    out->device = BPF_CORE_READ(inode, i_rdev);
    return;
  }
  out->device = BPF_CORE_READ(inode, i_sb, s_dev);
  if (format == S_IFIFO) {
    out->type = WAIT_FILE_PIPE;
    out->is_writer = (BPF_CORE_READ(file, f_mode) & FMODE_WRITE) != 0;
    return;
  }
  // Some kernels give anonymous inodes the mode of a regular file, so the name decides.
  bpf_probe_read_kernel_str(out->local, sizeof out->local, BPF_CORE_READ(file, f_path.dentry, d_name.name));
  const int is_anonymous = format == 0 || (out->local[0] == '[' && out->device >> 20 == 0);
  out->type = is_anonymous ? WAIT_FILE_ANONYMOUS : WAIT_FILE_DISK;
}

static __always_inline void describe_descriptor(struct task_struct* task, int descriptor, struct wait_file* out) {
  describe_file(file_at(task, descriptor), descriptor, out);
}

static __always_inline void describe_unix_end(struct unix_sock* socket, __u64 inode, struct wait_unix_end* out) {
  struct unix_address* address = BPF_CORE_READ(socket, addr);
  const char* name = (char*)address + __builtin_preserve_field_info(address->name, BPF_FIELD_BYTE_OFFSET);
  // The name starts with the address family. A socket without an address has the length 0 here.
  __u64 bytes = (__u64)BPF_CORE_READ(address, len) - sizeof(__u16);
  // Keeps the compiler from testing another register than the one that the verifier needs a bound for.
  asm volatile("" : "+r"(bytes));
  out->inode = inode;
  out->path_bytes = 0;
  if (bytes > sizeof out->path) return;
  if (bpf_probe_read_kernel(out->path, bytes, name + sizeof(__u16)) == 0) out->path_bytes = bytes;
}

// epoll queues a file on its ready list just before it wakes a waiter.
static __always_inline void describe_ready_file(struct task_struct* task, int epoll_descriptor, struct wait_file* out) {
  struct epitem* item = 0;
  if (!bpf_core_field_exists(item->ffd.file)) return;
  struct file* file = file_at(task, epoll_descriptor);
  struct eventpoll* epoll = BPF_CORE_READ(file, private_data);
  void* last = BPF_CORE_READ(epoll, rdllist.prev);
  if (!last || last == __builtin_preserve_access_index(&epoll->rdllist)) return;
  item = last - __builtin_preserve_field_info(item->rdllink, BPF_FIELD_BYTE_OFFSET);
  describe_file(BPF_CORE_READ(item, ffd.file), BPF_CORE_READ(item, ffd.fd), out);
}
