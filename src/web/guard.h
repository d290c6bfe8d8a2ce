#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/units.h"
#include "web/exchange.h"

namespace tandem {

constexpr uint64_t largest_body_bytes = 16 * mebibyte;

// Gives a header of the request, or an empty string.
using HeaderOf = std::function<std::string(const char* name)>;

// Admits or refuses a request before its body is read. Whoever has the token is trusted. If the config has no
// token, Tandem generates one and listens only on loopback; routes outside /api/ hold no rows, and are then
// open.
class Guard {
 public:
  // `configured` is empty if the config has no token. `stored` then reads Tandem's own.
  Guard(std::string configured, std::function<std::string()> stored)
      : token_(std::move(configured)), stored_(std::move(stored)) {}

  bool is_open_to_host() const { return token_.empty(); }

  // Each returns the refusal to send, or nothing if the request passes.
  std::optional<Answer> check_host(const HeaderOf& header) const;
  std::optional<Answer> check_caller(const HeaderOf& header) const;
  static std::optional<Answer> check_body(const HeaderOf& header);

 private:
  std::string token_;
  std::function<std::string()> stored_;
};

}  // namespace tandem
