#include <fmt/core.h>
#include <httplib.h>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <mutex>
#include "analyzer/commands/command.h"
#include "analyzer/render/report/html.h"
#include "analyzer/render/report/moment_parts.h"
#include "analyzer/render/report/page_data.h"
#include "analyzer/render/report/result_columns.h"

namespace mprofiler::analyzer {
namespace {

// The parts of a page, made when they are asked for, at full detail. Besides those that page_data.h lists:
//   history/P/FROM/TO   between two positions
//   series/FROM/TO      between two times
// Each carries the names that it needs.
// For PageData.
constexpr size_t kStacksServed = 200'000;

class ServedParts {
 public:
  ServedParts(const PageData& data, std::vector<Moment> chosen);

  // Packed; nothing if there is no such part. `name` is untrusted. Any thread may call it.
  std::optional<std::string> get(const std::string& name);

 private:
  std::optional<Part> make(const std::string& name);
  std::optional<Part> make_of_process(const std::string& kind, const ProcessOverview& process,
                                      const std::vector<uint64_t>& numbers);

  std::mutex mutex_;
  const PageData* data_;
  std::vector<Moment> chosen_;
  std::map<std::string, Part> sections_;
  // A replay yields two parts, and the page asks for one after the other.
  std::pair<std::string, Part> spare_;
};

ServedParts::ServedParts(const PageData& data, std::vector<Moment> chosen)
    : data_(&data), chosen_(std::move(chosen)), sections_(data.sections(32 * kMiB)) {}

std::optional<std::string> ServedParts::get(const std::string& name) {
  const std::lock_guard lock(mutex_);
  std::optional<Part> part = make(name);
  if (!part) return std::nullopt;
  add_name_columns(*part, data_->analysis(), {&part->used_ids}, 128 * kMiB);
  return part->pack();
}

std::optional<Part> ServedParts::make(const std::string& name) {
  if (!name.empty() && name == spare_.first) return spare_.second;
  std::vector<std::string> sections;
  for (const auto& [section, part] : sections_) {
    if (name == "section/" + section) return part;
    sections.push_back(section);
  }
  if (name == "main") return data_->outline(true, data_->processes(chosen_), sections);
  if (name == "usage") return data_->usage();
  if (name == "series") return data_->series(0, data_->analysis().trace().duration());

  const std::vector<std::string> words = absl::StrSplit(name, '/');
  std::vector<uint64_t> numbers(words.size() - 1);
  for (size_t index = 1; index < words.size(); ++index) {
    if (!absl::SimpleAtoi(words[index], &numbers[index - 1])) return std::nullopt;
  }
  if (words[0] == "series" && numbers.size() == 2) {
    const uint64_t to = std::min(numbers[1], data_->analysis().trace().duration());
    return data_->series(std::min(numbers[0], to), to);
  }
  const std::vector<ProcessOverview>& processes = data_->analysis().overview().processes;
  if (numbers.empty() || numbers[0] >= processes.size() || processes[numbers[0]].events == 0) return std::nullopt;
  return make_of_process(words[0], processes[numbers[0]], {numbers.begin() + 1, numbers.end()});
}

std::optional<Part> ServedParts::make_of_process(const std::string& kind, const ProcessOverview& process,
                                                 const std::vector<uint64_t>& numbers) {
  Analysis& analysis = data_->analysis();
  const ProcessId id = process.start.process;
  const auto in_life = [&](uint64_t position) {
    return std::max(process.start.position, std::min(position, process.exit.position));
  };

  if ((kind == "process" || kind == "usage") && numbers.empty()) {
    ProcessParts parts = data_->process(id, chosen_, 0);
    if (kind == "usage") return parts.usage;
    if (parts.usage) spare_ = {fmt::format("usage/{}", index_of(id)), std::move(*parts.usage)};
    return std::move(parts.history);
  }
  if (kind == "history" && numbers.size() == 2 && numbers[0] < numbers[1]) {
    const HistoryOptions options{.points = kTimelinePoints, .from = in_life(numbers[0]), .to = in_life(numbers[1])};
    Part part;
    add_history_columns(part, build_history(analysis, id, options), analysis);
    return part;
  }
  if ((kind == "moment" || kind == "map") && numbers.size() == 1 && numbers[0] == in_life(numbers[0])) {
    // A browser's memory is the only limit on blocks.
    const MomentDetail detail{.events_before = 4000,
                              .events_after = 1000,
                              .stacks = kStacksServed,
                              .cells = 131072,
                              .blocks = {20'000'000},
                              .of_service = true};
    MomentParts parts;
    capture_moments(analysis, {{{id, numbers[0], process.start.time}, detail}},
                    [&](size_t, MomentParts captured) { parts = std::move(captured); });
    if (parts.maps.empty()) return kind == "moment" ? std::optional(std::move(parts.facts)) : std::nullopt;
    if (kind == "map") return std::move(parts.maps.back());
    spare_ = {fmt::format("map/{}/{}", index_of(id), numbers[0]), std::move(parts.maps.back())};
    return std::move(parts.facts);
  }
  return std::nullopt;
}

constexpr const char* kLoopback = "127.0.0.1";

// A foreign page can point its own name at the loopback address, but cannot choose the Host header. Any port will do,
// since a tunnel changes it.
bool names_loopback(const httplib::Request& request) {
  if (request.get_header_value_count("Host") != 1) return false;
  std::string host = request.get_header_value("Host");
  if (const size_t colon = host.find_last_not_of("0123456789"); colon != std::string::npos && host[colon] == ':') {
    host.resize(colon);
  }
  return host == kLoopback || host == "localhost" || host == "[::1]";
}

void refuse(httplib::Response& response, int status, const std::string& reason) {
  response.status = status;
  response.set_content(reason + '\n', "text/plain; charset=utf-8");
}

void answer(const httplib::Request& request, httplib::Response& response, ServedParts& parts) {
  constexpr std::string_view kParts = "/part/";
  if (!names_loopback(request)) return refuse(response, 403, "The Host header must be localhost or 127.0.0.1.");
  if (request.method != "GET" && request.method != "HEAD") return refuse(response, 405, "Only GET is served.");
  if (request.path == "/") return response.set_content(page_html(""), "text/html; charset=utf-8");
  if (!request.path.starts_with(kParts)) return refuse(response, 404, "There is no such page.");
  try {
    const std::optional<std::string> part = parts.get(request.path.substr(kParts.size()));
    if (!part) return refuse(response, 404, "The trace has no such part.");
    response.set_content(*part, "application/octet-stream");
  } catch (const std::exception& error) {
    refuse(response, 500, error.what());
  }
}

void serve(ServedParts& parts, int port) {
  httplib::Server server;
  // The library's default is SO_REUSEPORT, with which a second server would get half of the requests.
  server.set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.set_default_headers({{"Cache-Control", "no-store"},
                              {"X-Content-Type-Options", "nosniff"},
                              {"X-Frame-Options", "DENY"},
                              {"Cross-Origin-Resource-Policy", "same-origin"}});
  // Answering before the routing means that no request's body is ever read.
  server.set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
    answer(request, response, parts);
    return httplib::Server::HandlerResponse::Handled;
  });
  server.set_keep_alive_max_count(1);
  const int bound = port == 0 ? server.bind_to_any_port(kLoopback) : server.bind_to_port(kLoopback, port) ? port : -1;
  if (bound < 0) throw Error(fmt::format("cannot listen on {}:{}; choose another --port, or none", kLoopback, port));
  print(fmt::format("http://{}:{}/\n", kLoopback, bound));
  warn("serving the report at that address; Ctrl-C stops");
  if (!server.listen_after_bind()) throw Error("the server cannot accept connections");
}

void run_serve(const Arguments& arguments) {
  const auto port = static_cast<int>(arguments.integer("port", 0, 65535).value_or(0));
  const auto analysis = open_trace(arguments);
  PageData data(*analysis, kStacksServed);
  analysis->replay(data.observers());
  ServedParts parts(data, chosen_moments(arguments, *analysis));
  serve(parts, port);
}

}  // namespace

Command serve_command() {
  return {.name = "serve",
          .summary = "The report's page with full detail at any moment, on loopback",
          .description =
              "Serves the report until it is interrupted, and prints its address. It listens on 127.0.0.1 only; from "
              "another machine, use `ssh -L`.",
          .examples = {"manalyze serve tracedata/", "manalyze serve tracedata/ --port 8000"},
          .add_options =
              [](OptionTable& options) {
                options.value("port", "N", "The port to listen on (default: a free one)");
                add_page_options(options);
              },
          .run = run_serve};
}

}  // namespace mprofiler::analyzer
