#pragma once

#include <optional>

#include "model/change.h"
#include "model/manifest.h"

namespace tandem {

// A trail as seen through the rules of a send or a publisher.
class TrailView {
 public:
  virtual ~TrailView() = default;

  // Call between transactions. Returns the manifest that covers the trail so far, if it has changed.
  virtual std::optional<Manifest> next_manifest() = 0;
  // Returns a sink that applies the rules, and passes what they let through to `sink`.
  virtual ChangeSink& in_front_of(ChangeSink& sink) = 0;
};

}  // namespace tandem
