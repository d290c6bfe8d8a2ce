#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "config/web_config.h"
#include "web/routes.h"

namespace tandem {

// Serves the dashboard's files and the routes over HTTP, on threads of its own.
class WebServer {
 public:
  // Called on any thread. It may throw.
  using Responder =
      std::function<Answer(const Route&, const RequestParams&, bool is_trusted, const std::stop_token&)>;

  // Throws if the token or the certificate cannot be loaded.
  WebServer(const WebConfig& config, std::function<std::string()> stored_token, Responder respond);
  WebServer(const WebServer&) = delete;
  WebServer& operator=(const WebServer&) = delete;
  // Ends the requests that are being answered.
  ~WebServer();

  // Throws if the address cannot be bound; it may then be called again.
  void listen();

 private:
  class Implementation;

  std::unique_ptr<Implementation> implementation_;
};

}  // namespace tandem
