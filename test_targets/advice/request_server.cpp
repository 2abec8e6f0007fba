// A thread pool with sessions, an audit list, a pmr index, buffers and thumbnails: several causes at once. It sets no
// mark, and frees everything at its end. Culprit: record_audit.
// "fixed": pool the audit entries.  "trim": call malloc_trim(0) after the sessions have gone.
// "busy": parse each request many times, on all threads at once, which makes over 10 million events.
#include <array>
#include <atomic>
#include <fstream>
#include <list>
#include <map>
#include <memory>
#include <memory_resource>
#include <mutex>
#include <random>
#include <thread>
#include <unordered_map>

#include "../fragmentation/probe.h"

namespace {

struct Session {
  std::unordered_map<std::string, std::string> headers;
  std::string body;
};

struct Image {
  Image() { pixels.fill(1); }
  std::array<char, 16384> pixels;
};

class Server {
 public:
  explicit Server(bool pools_audit) : audit_(pools_audit ? &audit_pool_ : std::pmr::new_delete_resource()) {}

  void load() {
    for (int i = 0; i < 100; i++) buffers_.emplace_back(256 << 10, 'r').resize(100);
    for (int i = 0; i < 1500; i++) thumbnails_.push_back(std::make_shared<Image>());
    for (int i = 0; i < 120000; i++) index_.emplace(i, std::pmr::string(200, 'i'));
    for (int i = 2000; i < 120000; i++) index_.erase(i);
  }

  void handle(int id, int retries) {
    for (int retry = 0; retry < retries; retry++) parse(id + retry);
    const auto session = parse(id);
    const std::lock_guard lock(mutex_);
    sessions_[id] = session;
    record_audit(id);
  }

  void close_sessions() { sessions_.clear(); }

 private:
  static std::shared_ptr<Session> parse(int id) {
    std::minstd_rand random(id + 1);
    auto session = std::make_shared<Session>();
    for (int i = 0; i < 8; i++) {
      session->headers.emplace("x-request-header-" + std::to_string(i), std::string(40 + random() % 200, 'h'));
    }
    session->body.assign(500 + random() % 3000, 'b');
    return session;
  }

  void record_audit(int id) { audit_.emplace_back(60 + id % 40, 'a'); }

  std::mutex mutex_;
  std::map<int, std::shared_ptr<Session>> sessions_;
  std::pmr::monotonic_buffer_resource audit_pool_{8 << 20};
  std::pmr::list<std::pmr::string> audit_;
  std::pmr::unsynchronized_pool_resource index_pool_;
  std::pmr::map<int, std::pmr::string> index_{&index_pool_};
  std::vector<std::vector<char>> buffers_;
  std::vector<std::weak_ptr<Image>> thumbnails_;
};

}  // namespace

int main(int /*argc*/, char** argv) {
  constexpr int kRequests = 20000, kWorkers = 4, kBatch = 100;
  const int retries = has_flag(argv, "busy") ? 8 : 0;
  Server server(has_flag(argv, "fixed"));
  server.load();
  std::atomic<int> handled = 0;
  std::mutex stop;
  std::unique_lock running(stop);
  std::array<std::jthread, kWorkers> workers;
  for (int worker = 0; worker < kWorkers; worker++) {
    workers[worker] = std::jthread([&, worker] {
      for (int first = worker * kBatch; first < kRequests; first += kWorkers * kBatch) {
        // Taking turns gives each arena the same blocks in every run.
        while (retries == 0 && handled < first) usleep(100);
        for (int id = first; id < first + kBatch; id++) server.handle(id, retries);
        handled += kBatch;
      }
      const std::lock_guard stopped(stop);
    });
  }
  while (handled < kRequests) usleep(1000);
  server.close_sessions();
  if (has_flag(argv, "trim")) malloc_trim(0);
  const std::ifstream last_piece_of_work("/proc/self/status");
  print_state("steady", 0, "");
  running.unlock();
}
