#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/tree.h"
#include "views/json_values.h"

namespace tandem {

// What a request asks for: a GET's query, or a POST's JSON object. Every error is a usage error.
class RequestParams {
 public:
  // Throws if a member is not in `allowed`.
  RequestParams(Tree members, const std::vector<std::string>& allowed);

  // Null if it is not given.
  const Tree* find(std::string_view name) const { return members_.find(name); }
  // A number is returned as text.
  std::optional<std::string> text(std::string_view name) const;
  std::string required_text(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  std::optional<uint64_t> number(std::string_view name, uint64_t most) const;
  bool flag(std::string_view name) const;

 private:
  Tree members_;
};

struct Answer {
  static Answer of(const Json& json, int status = 200) { return {dump(json, -1) + "\n", status}; }
  static Answer of_error(int status, const std::string& cause, const std::string& fix = {});

  std::string body;
  int status = 200;
  std::string type = "application/json";
};

}  // namespace tandem
