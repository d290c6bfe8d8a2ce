#include "web/server.h"

#include <httplib.h>
#include <openssl/err.h>
#include <sys/socket.h>

#include <atomic>
#include <map>
#include <thread>

#include "base/deadline.h"
#include "base/log.h"
#include "web/assets.h"
#include "web/guard.h"

namespace tandem {
namespace {

constexpr size_t answering_threads = 32;
// Fewer than the threads, so that GETs and health probes always find one free.
constexpr int most_actions_at_once = 24;
constexpr Duration longest_look = 30s;

const httplib::Headers protective_headers = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"X-Frame-Options", "DENY"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"Cache-Control", "no-store"}};

std::string type_of(std::string_view file) {
  if (file.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (file.ends_with(".css")) return "text/css; charset=utf-8";
  return file.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

int status_for(ErrorKind kind) {
  if (kind == ErrorKind::usage) return 400;
  if (kind == ErrorKind::transient) return 503;
  return kind == ErrorKind::bug ? 500 : 409;
}

std::unique_ptr<httplib::Server> make_server(const WebConfig& config) {
  if (!config.uses_tls()) return std::make_unique<httplib::Server>();
  auto server = std::make_unique<httplib::SSLServer>([&](SSL_CTX& context) {
    // A key with a passphrase must fail, not ask on the terminal.
    SSL_CTX_set_default_passwd_cb(&context, [](char*, int, int, void*) { return 0; });
    return SSL_CTX_set_min_proto_version(&context, TLS1_2_VERSION) == 1 &&
           SSL_CTX_use_certificate_chain_file(&context, config.certificate.c_str()) == 1 &&
           SSL_CTX_use_PrivateKey_file(&context, config.key.c_str(), SSL_FILETYPE_PEM) == 1 &&
           SSL_CTX_check_private_key(&context) == 1;
  });
  ERR_clear_error();
  if (server->is_valid()) return server;
  throw usage_error(
      fmt::format("the dashboard cannot use {} with {}", config.certificate, config.key),
      "name a certificate and its key, in PEM files that Tandem can read and with no passphrase");
}

Tree members_of(const httplib::Request& request) {
  if (request.method == "POST") {
    if (!request.params.empty()) throw usage_error("a POST has no query", "put everything in its body");
    try {
      return Tree::parse_json(request.body.empty() ? "{}" : request.body);
    } catch (const Error& error) {
      throw usage_error(fmt::format("the body makes no sense: {}", error.what()), error.fix());
    }
  }
  Tree members{Tree::Kind::map};
  for (const auto& [name, value] : request.params) members.add(name, Tree::of_text(value));
  return members;
}

void send(const Answer& answer, httplib::Response& response) {
  response.status = answer.status;
  response.set_content(answer.body, answer.type);
  if (answer.status == 401) response.set_header("WWW-Authenticate", "Bearer");
}

}  // namespace

class WebServer::Implementation {
 public:
  Implementation(const WebConfig& config, std::function<std::string()> stored_token, Responder respond)
      : address_(config.address),
        guard_(config.token(), std::move(stored_token)),
        respond_(std::move(respond)),
        server_(make_server(config)) {
    for (const auto list : {status_routes, queue_routes, verdict_routes, message_routes}) {
      for (const Route& route : list()) routes_[route.path] = route;
    }
    server_->new_task_queue = [] { return new httplib::ThreadPool(answering_threads); };
    // One request per connection: a refused request's unread body must not be parsed as the next request.
    server_->set_keep_alive_max_count(1);
    server_->set_keep_alive_timeout(1);
    server_->set_default_headers(protective_headers);
    // The library's own options would let a second process share the port.
    server_->set_socket_options([](socket_t socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    });
    server_->set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      using enum httplib::Server::HandlerResponse;
      forgo_options(const_cast<httplib::Request&>(request));
      const std::optional<Answer> answer = answer_before_body(request);
      if (answer) send(*answer, response);
      return answer ? Handled : Unhandled;
    });
    for (const auto& [path, route] : routes_) {
      if (route.kind != Route::Kind::act) continue;
      server_->Post(path, [this](const httplib::Request& request, httplib::Response& response) {
        send(act(request), response);
      });
    }
  }

  ~Implementation() {
    stop_.request_stop();
    // Stopping does nothing until the thread has begun to accept.
    while (thread_.joinable() && !has_ended_ && !server_->is_running()) std::this_thread::yield();
    server_->stop();
  }

  void listen() {
    if (!server_->bind_to_port(address_.host, address_.port)) {
      throw operator_error(fmt::format("the dashboard cannot listen on {}: {}", address_.to_string(),
                                       std::generic_category().message(errno)),
                           "name a free port, on an address of this host");
    }
    thread_ = std::jthread([this] {
      if (!server_->listen_after_bind()) log::warning("the dashboard has stopped listening");
      has_ended_ = true;
    });
  }

 private:
  // Ranges and the library's slow compression would let a small request cost a lot.
  static void forgo_options(httplib::Request& request) {
    request.ranges.clear();
    request.headers.erase("Accept-Encoding");
  }

  // Answers all but a POST that may go ahead. For that it returns nothing, and the body is then read.
  std::optional<Answer> answer_before_body(const httplib::Request& request) {
    const HeaderOf header = [&](const char* name) { return request.get_header_value(name); };
    if (auto refusal = guard_.check_host(header)) return refusal;
    std::optional<Answer> refusal = guard_.check_caller(header);
    const bool is_reading = request.method == "GET" || request.method == "HEAD";
    for (const Asset& asset : dashboard_assets()) {
      const bool is_page = asset.name == "index.html";
      if (!is_reading || request.path != (is_page ? "/" : fmt::format("/{}", asset.name))) continue;
      // The assets hold no data, so they need no token. The page itself asks the user for it.
      return Answer{std::string(asset.contents), is_page && refusal && !guard_.is_open_to_host() ? 401 : 200,
                    type_of(asset.name)};
    }
    const auto found = routes_.find(request.path);
    const bool is_open = (guard_.is_open_to_host() && !request.path.starts_with("/api/")) ||
                         (found != routes_.end() && found->second.kind == Route::Kind::probe);
    if (refusal && !is_open) return refusal;
    if (found == routes_.end()) return Answer::of_error(404, "there is no such route");
    const bool is_action = found->second.kind == Route::Kind::act;
    if (is_action ? request.method != "POST" : !is_reading) {
      return Answer::of_error(405, fmt::format("this route takes {}", is_action ? "POST" : "GET"));
    }
    if (is_action) return Guard::check_body(header);
    const Deadline deadline(system_clock(), longest_look, stop_.get_token());
    return answer(request, !refusal, deadline.token());
  }

  Answer act(const httplib::Request& request) {
    Answer outcome = ++actions_ > most_actions_at_once
                         ? Answer::of_error(503, "too many requests are under way", "try again")
                         : answer(request, true, stop_.get_token());
    --actions_;
    if (!request.path.ends_with("queue")) {
      log::info("web: {} from {}: {}", request.path, request.remote_addr, outcome.status);
    }
    return outcome;
  }

  Answer answer(const httplib::Request& request, bool is_trusted, const std::stop_token& stop) {
    try {
      const Route& route = routes_.at(request.path);
      // Outside the API, ignore the query: probes and scrapers add parameters of their own.
      const bool is_api = route.path.starts_with("/api/");
      return respond_(route, {is_api ? members_of(request) : Tree{Tree::Kind::map}, route.members},
                      is_trusted, stop);
    } catch (const Stopped&) {
      return stop_.stop_requested() ? Answer::of_error(503, "the dashboard is closing", "try again")
                                    : Answer::of_error(504, "a database has not answered within 30 seconds",
                                                       "see whether it can be reached, or holds a lock");
    } catch (const Error& error) {
      return is_trusted ? Answer::of_error(status_for(error.kind()), error.what(), error.fix())
                        : Answer::of_error(503, "the status cannot be read");
    } catch (const std::exception& error) {
      log::warning("web: internal error: {}", error.what());
      return Answer::of_error(500, "internal error", "see Tandem's log, and report this as a bug");
    }
  }

  HostPort address_;
  Guard guard_;
  Responder respond_;
  std::map<std::string, Route> routes_;
  std::stop_source stop_;
  std::atomic<int> actions_ = 0;
  std::atomic<bool> has_ended_ = false;
  std::unique_ptr<httplib::Server> server_;
  std::jthread thread_;
};

WebServer::WebServer(const WebConfig& config, std::function<std::string()> stored_token, Responder respond)
    : implementation_(std::make_unique<Implementation>(config, std::move(stored_token), std::move(respond))) {
}

WebServer::~WebServer() = default;

void WebServer::listen() { implementation_->listen(); }

}  // namespace tandem
