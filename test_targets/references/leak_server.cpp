// One function feeds a leak, an unbounded cache and a bounded one. Connections also leak through shared_ptr cycles.
// For each number on its input it serves that many requests, sets a mark and prints "ready".
#include <mprofiler.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>

struct Response {
  char* payload;
};

struct Connection {
  std::shared_ptr<Connection> self;
  char buffer[2048] = {1};
};

auto& g_by_request_id = *new std::map<long, Response>;
auto& g_recent = *new std::deque<Response>;

namespace {

constexpr size_t kPayloadBytes = 4000, kMostRecent = 4000;

[[gnu::noinline]] char* copy_payload() { return static_cast<char*>(memset(malloc(kPayloadBytes), 1, kPayloadBytes)); }

[[gnu::noinline]] void route(long id, Response response) {
  if (id % 10 == 0) return;
  if (id % 10 <= 2) {
    g_by_request_id[id] = response;
    return;
  }
  g_recent.push_back(response);
  if (g_recent.size() <= kMostRecent) return;
  free(g_recent.front().payload);
  g_recent.pop_front();
}

[[gnu::noinline]] void accept_one(long id) {
  const auto connection = std::make_shared<Connection>();
  if (id % 10 == 5) connection->self = connection;
}

}  // namespace

int main() {
  long id = 0;
  puts("ready");
  fflush(stdout);
  for (char line[32]; fgets(line, sizeof line, stdin) != nullptr;) {
    for (const long end = id + strtol(line, nullptr, 10); id < end; ++id) {
      accept_one(id);
      route(id, {copy_payload()});
    }
    mprofiler_mark("served");
    puts("ready");
    fflush(stdout);
  }
}
