#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <httplib.h>

#include "analyzer/commands/command.h"
#include "analyzer/commands/serve/follower.h"
#include "analyzer/render/report/html.h"
#include "logformat/support/background.h"

namespace mprofiler::analyzer {
namespace {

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

void send_json(httplib::Response& response, const Json& json) {
  response.set_content(json_line(json), "application/json");
}

// /locate?at=MOMENT&process=P and /part/NAME.
void answer_from(Edition& edition, const httplib::Request& request, httplib::Response& response) {
  constexpr std::string_view kParts = "/part/";
  if (request.path == "/locate") {
    std::optional<uint64_t> process;
    if (request.has_param("process") && !absl::SimpleAtoi(request.get_param_value("process"), &process.emplace())) {
      return refuse(response, 404, "The trace has no such process.");
    }
    return send_json(response, edition.locate(request.get_param_value("at"), process));
  }
  if (!request.path.starts_with(kParts)) return refuse(response, 404, "There is no such page.");
  const std::optional<std::string> part = edition.part(request.path.substr(kParts.size()));
  if (!part) return refuse(response, 404, "The trace has no such part.");
  response.set_content(*part, "application/octet-stream");
}

void answer(const httplib::Request& request, httplib::Response& response, Follower& follower) try {
  if (!names_loopback(request)) return refuse(response, 403, "The Host header must be localhost or 127.0.0.1.");
  if (request.method != "GET" && request.method != "HEAD") return refuse(response, 405, "Only GET is served.");
  if (request.path == "/") return response.set_content(page_html(""), "text/html; charset=utf-8");
  if (request.path == "/news") return send_json(response, follower.news());
  const std::shared_ptr<Edition> edition = follower.edition(request.get_param_value("edition"));
  if (!edition) return refuse(response, 409, "The server has other data than this page.");
  answer_from(*edition, request, response);
} catch (const std::exception& error) {
  refuse(response, 500, error.what());
}

void serve(Follower& follower, int port) {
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
    answer(request, response, follower);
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
  auto analysis = open_trace(arguments);
  if (analysis->trace().recording_state() == RecordingState::under_way) yield_to_recorder();
  Follower follower(std::make_unique<Edition>(std::move(analysis), arguments.has("pid"),
                                              [&](Analysis& replayed) { return chosen_moments(arguments, replayed); }));
  serve(follower, port);
}

}  // namespace

Command serve_command() {
  return {.name = "serve",
          .summary = "The report's page with full detail at any moment, on loopback",
          .description =
              "Serves the report until it is interrupted, and prints its address. The page follows a recording that "
              "is under way. It listens on 127.0.0.1 only; from another machine, use `ssh -L`.",
          .examples = {"manalyze serve tracedata/", "manalyze serve tracedata/ --port 8000"},
          .add_options =
              [](OptionTable& options) {
                options.value("port", "N", "The port to listen on (default: a free one)");
                add_page_options(options);
              },
          .run = run_serve};
}

}  // namespace mprofiler::analyzer
