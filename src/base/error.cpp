#include "base/error.h"

#include <string_view>

namespace tandem {

std::string Error::cause_and_fix() const {
  return fix_.empty() ? what() : fmt::format("{}\n  Fix: {}", what(), fix_);
}

Error transient_error(const std::string& cause, std::string fix) {
  return {ErrorKind::transient, cause, std::move(fix)};
}

Error operator_error(const std::string& cause, std::string fix) {
  return {ErrorKind::needs_operator, cause, std::move(fix)};
}

Error usage_error(const std::string& cause, std::string fix) {
  return {ErrorKind::usage, cause, std::move(fix)};
}

void fail_invariant(const char* condition, const char* file, int line) {
  const std::string_view path = file;
  throw Error(ErrorKind::bug,
              fmt::format("internal error: {} does not hold at {}:{}", condition,
                          path.substr(path.rfind('/') + 1), line),
              "report this as a bug in Tandem");
}

}  // namespace tandem
