#include "connector/diagnostics.h"

#include <algorithm>

namespace tandem {

void Diagnostics::record(const Error& error) {
  Diagnostic::Kind kind = Diagnostic::Kind::problem;
  if (error.kind() == ErrorKind::usage) kind = Diagnostic::Kind::bad_config;
  if (error.kind() == ErrorKind::transient && dynamic_cast<const Refusal*>(&error) == nullptr) {
    kind = Diagnostic::Kind::unreachable;
  }
  add(kind, error.what(), error.fix());
}

void Diagnostics::add(Diagnostic::Kind kind, std::string what, std::string fix) {
  const auto is_same = [&](const Diagnostic& earlier) { return earlier.what == what && earlier.fix == fix; };
  if (std::ranges::none_of(diagnostics_, is_same))
    diagnostics_.push_back({kind, std::move(what), std::move(fix)});
}

}  // namespace tandem
