// What the BPF programs hand to the tracer. This is C, for both sides. Process and thread ids are those of the tracer's
// pid namespace, and times are CLOCK_MONOTONIC.
#pragma once

#include <linux/types.h>

enum { WAIT_NAME_BYTES = 16, WAIT_PAGE_BYTES = 4096, WAIT_STACK_PAGES = 5, WAIT_PATH_BYTES = 108 };

enum wait_file_type {
  WAIT_FILE_NONE,
  WAIT_FILE_PIPE,       // device, inode, is_writer
  WAIT_FILE_INET,       // protocol, is_ipv6, addresses, ports
  WAIT_FILE_UNIX,       // inode, peer_inode
  WAIT_FILE_SOCKET,     // of another family, or with unknown ends; inode
  WAIT_FILE_DISK,       // a regular file, a folder or a block device; device
  WAIT_FILE_ANONYMOUS,  // `local` holds the kernel's name for it, such as "[eventfd]"
  WAIT_FILE_DEVICE,     // a character device; device
};

// An open file. The /proc reader fills in the same.
struct wait_file {
  __u64 inode, peer_inode;
  __u8 local[16], remote[16];
  __u32 device;  // major << 20 | minor
  __s32 descriptor;
  __u16 local_port, remote_port;
  __u8 type, protocol, is_ipv6, is_writer;
};

// Where a thread left user space.
struct wait_call {
  __s64 number;  // of the system call; negative in a page fault
  __u64 arguments[3];
  __u64 instruction, stack_pointer, frame_pointer;
};

enum wait_event_type {
  WAIT_EVENT_RUN,
  WAIT_EVENT_PREEMPT,
  WAIT_EVENT_SLEEP,     // wait_sleep_event; value: wait_sleep_flags
  WAIT_EVENT_STACK,     // wait_stack_event, after its sleep event; value: the pages copied
  WAIT_EVENT_WAKE,      // wait_wake_event of the woken thread; value: a wait_wake_context
  WAIT_EVENT_TALK,      // wait_wake_event of a thread that woke an unrecorded process
  WAIT_EVENT_TRANSFER,  // wait_transfer_event; value: 1 for a write
  WAIT_EVENT_UNIX,      // wait_unix_event, before the first event that names the socket; of no thread
  WAIT_EVENT_START,
  WAIT_EVENT_EXEC,
  WAIT_EVENT_EXIT,  // value: 1 if the process ends with it
};

enum wait_sleep_flags { WAIT_SLEEP_BLOCKED = 1, WAIT_SLEEP_IO = 2 };

enum wait_wake_context {
  WAIT_WAKE_TASK,
  WAIT_WAKE_NETWORK,  // in the handling of packets; on loopback, that runs in the sender's call
  WAIT_WAKE_INTERRUPT,
  WAIT_WAKE_TIMER,
  WAIT_WAKE_KERNEL_THREAD,
};

struct wait_event {
  __u64 time;
  __u32 pid, tid;
  __u32 type, value;
  char name[WAIT_NAME_BYTES];
};

struct wait_sleep_event {
  struct wait_event head;
  struct wait_call call;
  struct wait_file file;
};

struct wait_stack_event {
  struct wait_event head;
  __u8 pages[WAIT_STACK_PAGES][WAIT_PAGE_BYTES];  // from the one that the stack pointer is in
};

struct wait_wake_event {
  struct wait_event head;
  __u32 other_pid, other_tid;  // 0 unless that thread is recorded, or may be a peer
  char other_name[WAIT_NAME_BYTES];
  __u64 waker_futex;            // what the waker's call is on
  struct wait_file waker_file;  // likewise
  struct wait_file ready_file;  // of a thread in epoll_wait
};

struct wait_transfer_event {
  struct wait_event head;
  __u32 device, bytes;
};

struct wait_unix_end {
  __u64 inode;  // 0 if the connection has not been accepted yet
  __u32 path_bytes;
  char path[WAIT_PATH_BYTES];  // as in sockaddr_un
};

struct wait_unix_event {
  struct wait_event head;
  struct wait_unix_end own, peer;
};

// The value of a process in the map `recorded`.
enum wait_scope { WAIT_SCOPE_PROCESS = 1, WAIT_SCOPE_TREE = 2 };

// The one value of the map `control`.
struct wait_control {
  __u64 lost_events;
  __u64 pid_namespace;
  __u32 pid_level;
  __u32 tracer_pid;
  __u32 discovers;
  __u32 copies_stacks;
};
