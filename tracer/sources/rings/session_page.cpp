#include "tracer/sources/rings/session_page.h"

#include <sys/eventfd.h>

#include "logformat/support/error.h"
#include "tracer/sources/rings/futex.h"

namespace mprofiler::tracer {

SessionPage::SessionPage()
    : file_("mprofiler-session", sizeof(ring::SessionPage)),
      region_(file_.map(0, sizeof(ring::SessionPage))),
      page_(*static_cast<ring::SessionPage*>(region_.get_address())),
      doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!doorbell_) throw_errno("cannot create an eventfd");
  thread_ = std::thread([this] { answer_doorbell(); });
  while (page_.tracer_lifeline == 0) wait_while_equal(page_.tracer_lifeline, 0);
}

SessionPage::~SessionPage() {
  stop_targets();
  is_closing_ = true;
  page_.doorbell = 1;
  wake_waiters(page_.doorbell);
  thread_.join();
}

void SessionPage::answer_doorbell() {
  // A robust mutex would put the list's pointers where targets can write. The kernel accepts any distance between a
  // list entry and its futex word, so the list stays private.
  robust_list_head head{};
  robust_list entry{&head.list};
  head.list.next = &entry;
  head.futex_offset = reinterpret_cast<long>(&page_.tracer_lifeline) - reinterpret_cast<long>(&entry);
  shows_tracer_death_ = syscall(SYS_set_robust_list, &head, sizeof head) == 0;
  page_.tracer_lifeline = gettid();
  wake_waiters(page_.tracer_lifeline);

  while (!is_closing_) {
    if (page_.doorbell.exchange(0) != 0) {
      eventfd_write(doorbell_.get(), 1);
    } else {
      wait_while_equal(page_.doorbell, 0);
    }
  }
  syscall(SYS_set_robust_list, nullptr, sizeof head);
}

}  // namespace mprofiler::tracer
