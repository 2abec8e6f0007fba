// Reports when the threads of recorded processes sleep, wake and run. Other processes cost a map lookup for each
// context switch, and leave nothing behind. System calls are not hooked: a sleeping thread's saved registers tell its
// call.
// clang-format off
#include <linux/bpf.h>
#include "tracer/sources/waits/bpf/kernel_types.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include "tracer/sources/waits/bpf/events.h"
#include "tracer/sources/waits/bpf/files.h"
#include "tracer/arch/arch.h"
// clang-format on

// The kernel lets only programs under a GPL-compatible licence read its structures.
char licence[] SEC("license") = "Dual MIT/GPL";

enum { STACK_PERIOD_NANOSECONDS = 5000000, NAMED_SOCKETS = 1024 };

struct cpu_state {
  __u64 next_stack_time;
  __u32 soft_context, hard_context, timer_context;  // each a wait_wake_context
  __u64 named_sockets[NAMED_SOCKETS];               // a cache of the inodes of both ends, indexed by the first
};

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 32768);
  __type(key, __u32);
  __type(value, __u32);
} recorded SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct wait_control);
} control SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct cpu_state);
} cpus SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 32 << 20);
} events SEC(".maps");

static __always_inline void* only_value(void* map) {
  const __u32 key = 0;
  return bpf_map_lookup_elem(map, &key);
}

static __always_inline struct upid* numbers_at(struct pid* pid, __u32 level) {
  return (void*)__builtin_preserve_access_index(&pid->numbers[0]) + level * bpf_core_type_size(struct upid);
}

// 0 for a thread that the tracer's pid namespace does not see.
static __always_inline __u32 id_in_namespace(struct pid* pid, const struct wait_control* settings) {
  if (BPF_CORE_READ(pid, level) < settings->pid_level) return 0;
  struct upid* numbers = numbers_at(pid, settings->pid_level);
  return (__u64)BPF_CORE_READ(numbers, ns) == settings->pid_namespace ? BPF_CORE_READ(numbers, nr) : 0;
}

static __always_inline __u32 pid_of(struct task_struct* task, const struct wait_control* settings) {
  if (settings->pid_level == 0) return task->tgid;
  return id_in_namespace(BPF_CORE_READ(task, group_leader, thread_pid), settings);
}

static __always_inline __u32 tid_of(struct task_struct* task, const struct wait_control* settings) {
  return settings->pid_level == 0 ? task->pid : id_in_namespace(BPF_CORE_READ(task, thread_pid), settings);
}

static __always_inline __u32 scope_of(struct task_struct* task, const struct wait_control* settings) {
  const __u32 pid = pid_of(task, settings);
  const __u32* scope = pid ? bpf_map_lookup_elem(&recorded, &pid) : 0;
  return scope ? *scope : 0;
}

static __always_inline int is_live_and_recorded(struct task_struct* task, const struct wait_control* settings) {
  return !(task->flags & (PF_EXITING | PF_KTHREAD)) && scope_of(task, settings);
}

static __always_inline void fill_head(struct wait_event* head, struct task_struct* task,
                                      const struct wait_control* settings, __u32 type, __u32 value) {
  head->time = bpf_ktime_get_ns();
  head->pid = pid_of(task, settings);
  head->tid = tid_of(task, settings);
  head->type = type;
  head->value = value;
  bpf_core_read(head->name, sizeof head->name, &task->comm);
}

// The tracer polls: waking it from the scheduler's own hooks would cost more than the event.
static __always_inline void send(void* event, __u64 size, struct wait_control* settings) {
  if (bpf_ringbuf_output(&events, event, size, BPF_RB_NO_WAKEUP)) __sync_fetch_and_add(&settings->lost_events, 1);
}

static __always_inline void send_plain(struct task_struct* task, struct wait_control* settings, __u32 type,
                                       __u32 value) {
  struct wait_event event;
  fill_head(&event, task, settings, type, value);
  send(&event, sizeof event, settings);
}

// The tracer could look the names up itself, but a short connection is closed by then.
static __always_inline void send_unix_names_once(struct unix_sock* socket, const struct wait_file* file) {
  struct cpu_state* cpu = only_value(&cpus);
  if (!cpu) return;
  const __u64 ends = file->peer_inode << 32 | file->inode;
  __u64* named = &cpu->named_sockets[ends % NAMED_SOCKETS];
  if (*named == ends) return;
  struct wait_unix_event* event = bpf_ringbuf_reserve(&events, sizeof *event, 0);
  if (!event) return;
  *named = ends;
  event->head = (struct wait_event){.type = WAIT_EVENT_UNIX};
  describe_unix_end(socket, file->inode, &event->own);
  describe_unix_end((struct unix_sock*)BPF_CORE_READ(socket, peer), file->peer_inode, &event->peer);
  bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

// Long sleeps get their stacks from the tracer. These copies are for those that end before it looks.
static __always_inline void send_stack_if_due(const struct wait_sleep_event* sleep) {
  struct cpu_state* cpu = only_value(&cpus);
  if (!cpu || sleep->head.time < cpu->next_stack_time) return;
  cpu->next_stack_time = sleep->head.time + STACK_PERIOD_NANOSECONDS;
  struct wait_stack_event* event = bpf_ringbuf_reserve(&events, sizeof *event, 0);
  if (!event) return;
  event->head = sleep->head;
  event->head.type = WAIT_EVENT_STACK;
  const char* first = (const char*)(sleep->call.stack_pointer & -(__u64)WAIT_PAGE_BYTES);
  __u32 page = 0;
#pragma unroll
  for (; page < WAIT_STACK_PAGES; ++page) {
    if (bpf_probe_read_user(event->pages[page], WAIT_PAGE_BYTES, first + page * WAIT_PAGE_BYTES)) break;
  }
  event->head.value = page;
  bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

static __always_inline void send_sleep(struct task_struct* task, struct wait_control* settings, unsigned state) {
  struct wait_sleep_event event = {};
  const __u32 flags = (state & TASK_UNINTERRUPTIBLE ? WAIT_SLEEP_BLOCKED : 0) |
                      (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? WAIT_SLEEP_IO : 0);
  fill_head(&event.head, task, settings, WAIT_EVENT_SLEEP, flags);
  read_call(task, &event.call);
  const enum wait_call_type type = wait_call_type_of(event.call.number);
  int descriptor = type == WAIT_CALL_FILE ? (int)event.call.arguments[0] : -1;
  if (type == WAIT_CALL_POLL && event.call.arguments[1] == 1 &&
      bpf_probe_read_user(&descriptor, sizeof descriptor, (void*)event.call.arguments[0])) {
    descriptor = -1;
  }
  if (descriptor >= 0) describe_descriptor(task, descriptor, &event.file);
  send(&event, sizeof event, settings);
  if (settings->copies_stacks) send_stack_if_due(&event);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64* arguments) {
  struct task_struct *previous = (void*)arguments[1], *next = (void*)arguments[2];
  struct wait_control* settings = only_value(&control);
  if (!settings) return 0;
  if (is_live_and_recorded(previous, settings)) {
    const unsigned state = previous->__state;
    if ((__u8)arguments[0] || state == 0) {
      send_plain(previous, settings, WAIT_EVENT_PREEMPT, 0);
    } else {
      send_sleep(previous, settings, state);
    }
  }
  if (is_live_and_recorded(next, settings)) send_plain(next, settings, WAIT_EVENT_RUN, 0);
  return 0;
}

static __always_inline __u32 context_of(struct task_struct* waker) {
  const struct cpu_state* cpu = only_value(&cpus);
  if (!cpu) return WAIT_WAKE_INTERRUPT;
  if (cpu->timer_context) return cpu->timer_context;
  if (cpu->hard_context) return cpu->hard_context;
  if (cpu->soft_context) return cpu->soft_context;
  if (waker->pid == 0) return WAIT_WAKE_INTERRUPT;
  return waker->flags & PF_KTHREAD ? WAIT_WAKE_KERNEL_THREAD : WAIT_WAKE_TASK;
}

// Whether the waker's call is on a futex, a pipe or a connection.
static __always_inline int describe_waker(struct task_struct* waker, struct wait_wake_event* event) {
  struct wait_call call;
  read_call(waker, &call);
  const enum wait_call_type type = wait_call_type_of(call.number);
  if (type == WAIT_CALL_FUTEX) event->waker_futex = call.arguments[0];
  if (type == WAIT_CALL_FILE) describe_descriptor(waker, call.arguments[0], &event->waker_file);
  const __u8 file = event->waker_file.type;
  if (file == WAIT_FILE_PIPE || file == WAIT_FILE_INET || file == WAIT_FILE_UNIX) return 1;
  __builtin_memset(&event->waker_file, 0, sizeof event->waker_file);
  return type == WAIT_CALL_FUTEX;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64* arguments) {
  struct task_struct *woken = (void*)arguments[0], *waker = bpf_get_current_task_btf();
  struct wait_control* settings = only_value(&control);
  if (!settings || (woken->flags & (PF_EXITING | PF_KTHREAD))) return 0;
  const int is_woken_recorded = scope_of(woken, settings), is_waker_recorded = scope_of(waker, settings);
  if (!is_woken_recorded && !(is_waker_recorded && settings->discovers)) return 0;

  struct wait_wake_event event = {};
  const __u32 context = context_of(waker);
  const int has_waker = context <= WAIT_WAKE_NETWORK && !(waker->flags & PF_KTHREAD);
  const int talks = has_waker && describe_waker(waker, &event);
  if (!is_woken_recorded) {
    if (!talks) return 0;
    fill_head(&event.head, waker, settings, WAIT_EVENT_TALK, context);
    event.other_pid = pid_of(woken, settings);
    send(&event, sizeof event, settings);
    return 0;
  }

  fill_head(&event.head, woken, settings, WAIT_EVENT_WAKE, context);
  // A process closes its files after it has left the map.
  const __u32 waker_pid = pid_of(waker, settings);
  if (has_waker && (is_waker_recorded || (waker->flags & PF_EXITING) || waker_pid == settings->tracer_pid ||
                    (talks && settings->discovers))) {
    event.other_pid = waker_pid;
    event.other_tid = tid_of(waker, settings);
    bpf_core_read(event.other_name, sizeof event.other_name, &waker->comm);
  }
  struct wait_call call;
  read_call(woken, &call);
  if (context != WAIT_WAKE_TIMER && wait_call_type_of(call.number) == WAIT_CALL_EPOLL) {
    describe_ready_file(woken, call.arguments[0], &event.ready_file);
  }
  send(&event, sizeof event, settings);
  return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64* arguments) {
  struct task_struct *parent = (void*)arguments[0], *child = (void*)arguments[1];
  struct wait_control* settings = only_value(&control);
  if (!settings) return 0;
  const __u32 scope = scope_of(parent, settings);
  if (!scope) return 0;
  if (child->tgid != parent->tgid) {
    if (scope != WAIT_SCOPE_TREE) return 0;
    const __u32 pid = pid_of(child, settings);
    if (bpf_map_update_elem(&recorded, &pid, &scope, BPF_ANY)) __sync_fetch_and_add(&settings->lost_events, 1);
  }
  send_plain(child, settings, WAIT_EVENT_START, 0);
  return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64* arguments) {
  struct task_struct* task = (void*)arguments[0];
  struct wait_control* settings = only_value(&control);
  if (settings && scope_of(task, settings)) send_plain(task, settings, WAIT_EVENT_EXEC, 0);
  return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64* arguments) {
  struct task_struct* task = (void*)arguments[0];
  struct wait_control* settings = only_value(&control);
  if (!settings || !scope_of(task, settings)) return 0;
  const __u32 is_last = BPF_CORE_READ(task, signal, live.counter) == 0;
  send_plain(task, settings, WAIT_EVENT_EXIT, is_last);
  const __u32 pid = pid_of(task, settings);
  if (is_last) bpf_map_delete_elem(&recorded, &pid);
  return 0;
}

SEC("tp_btf/block_bio_queue")
int on_block_io(__u64* arguments) {
  struct bio* bio = (void*)arguments[0];
  struct task_struct* task = bpf_get_current_task_btf();
  struct wait_control* settings = only_value(&control);
  if (!settings || !is_live_and_recorded(task, settings) || context_of(task) != WAIT_WAKE_TASK) return 0;
  const __u32 operation = BPF_CORE_READ(bio, bi_opf) & REQ_OP_MASK;
  if (operation > REQ_OP_WRITE) return 0;
  struct wait_transfer_event event;
  fill_head(&event.head, task, settings, WAIT_EVENT_TRANSFER, operation == REQ_OP_WRITE);
  event.device = BPF_CORE_READ(bio, bi_bdev, bd_dev);
  event.bytes = BPF_CORE_READ(bio, bi_iter.bi_size);
  send(&event, sizeof event, settings);
  return 0;
}

// An interrupt runs on top of whichever thread it hit, and that thread must not be taken for the waker.
#define TRACK_CONTEXT(entry, exit, member, context) \
  SEC("tp_btf/" #exit)                              \
  int on_##exit(__u64* arguments) {                 \
    struct cpu_state* cpu = only_value(&cpus);      \
    if (cpu) cpu->member = WAIT_WAKE_TASK;          \
    return 0;                                       \
  }                                                 \
  SEC("tp_btf/" #entry)                             \
  int on_##entry(__u64* arguments) {                \
    struct cpu_state* cpu = only_value(&cpus);      \
    if (cpu) cpu->member = (context);               \
    return 0;                                       \
  }

static __always_inline __u32 soft_context_of(__u32 vector) {
  if (vector == NET_RX_SOFTIRQ) return WAIT_WAKE_NETWORK;
  return vector == TIMER_SOFTIRQ ? WAIT_WAKE_TIMER : WAIT_WAKE_INTERRUPT;
}

TRACK_CONTEXT(softirq_entry, softirq_exit, soft_context, soft_context_of(arguments[0]))
TRACK_CONTEXT(irq_handler_entry, irq_handler_exit, hard_context, WAIT_WAKE_INTERRUPT)
TRACK_CONTEXT(hrtimer_expire_entry, hrtimer_expire_exit, timer_context, WAIT_WAKE_TIMER)

// Never attached: the tracer runs it once, on its own thread.
SEC("raw_tp/sched_switch")
int learn_namespace(void* arguments) {
  struct wait_control* settings = only_value(&control);
  if (!settings) return 0;
  struct pid* pid = BPF_CORE_READ((struct task_struct*)bpf_get_current_task(), thread_pid);
  settings->pid_level = BPF_CORE_READ(pid, level);
  struct upid* numbers = numbers_at(pid, settings->pid_level);
  settings->pid_namespace = (__u64)BPF_CORE_READ(numbers, ns);
  return 0;
}
