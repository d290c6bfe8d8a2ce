#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/setup/setup.h"
#include "web/exchange.h"

namespace tandem {

class History;
class Inspections;

// One request that the guard has admitted.
struct Call {
  const RequestParams& question;
  std::shared_ptr<const Setup> setup;
  const History& history;
  Inspections& inspections;
  // Whether the caller has the token. False only on a route that needs none.
  bool is_trusted = false;
  std::stop_token stop;
};

struct Route {
  // A `look` is a GET and an `act` a POST. A `probe` is a GET that needs no token.
  enum class Kind { look, act, probe };

  Kind kind = Kind::look;
  std::string path;
  std::vector<std::string> members;
  Answer (*answer)(const Call&) = nullptr;
};

std::vector<Route> status_routes();
std::vector<Route> queue_routes();
std::vector<Route> verdict_routes();
std::vector<Route> message_routes();

}  // namespace tandem
