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

// Decides on a request before its body is read. With a token, whoever has it is trusted. Without one, only
// this host can connect, so the danger is a web page in one of its browsers.
class Guard {
 public:
  // `token` is empty if there is none.
  explicit Guard(std::string token) : token_(std::move(token)) {}

  // Each gives the refusal, if there is one.
  std::optional<Answer> check_host(const HeaderOf& header) const;
  std::optional<Answer> check_caller(const HeaderOf& header) const;
  static std::optional<Answer> check_body(const HeaderOf& header);

 private:
  std::string token_;
};

}  // namespace tandem
