#pragma once

#include <optional>

#include "model/change.h"
#include "model/manifest.h"

namespace tandem {

// A trail as it is to leave: after the rules of a send or a publisher.
class TrailView {
 public:
  virtual ~TrailView() = default;

  // Between transactions. The manifest that covers the trail so far, if it differs from the last one given.
  virtual std::optional<Manifest> next_manifest() = 0;
  // Returns what takes the trail's transactions, and gives `sink` what is left of them.
  virtual ChangeSink& in_front_of(ChangeSink& sink) = 0;
};

}  // namespace tandem
