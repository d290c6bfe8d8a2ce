#include "connector/diagnostics.h"

#include <algorithm>

namespace tandem {

void Findings::record(const Error& error) {
  Finding::Kind kind = Finding::Kind::problem;
  if (error.kind() == ErrorKind::usage) kind = Finding::Kind::bad_config;
  if (error.kind() == ErrorKind::transient && dynamic_cast<const Refusal*>(&error) == nullptr) {
    kind = Finding::Kind::unreachable;
  }
  add(kind, error.what(), error.fix());
}

void Findings::add(Finding::Kind kind, std::string what, std::string fix) {
  const auto is_same = [&](const Finding& earlier) { return earlier.what == what && earlier.fix == fix; };
  if (std::ranges::none_of(findings_, is_same)) findings_.push_back({kind, std::move(what), std::move(fix)});
}

}  // namespace tandem
