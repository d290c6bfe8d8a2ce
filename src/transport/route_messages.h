// What a sender and a receiver tell each other beside the changes.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/manifest.h"
#include "model/position.h"
#include "model/settings/trail_source.h"

namespace tandem {

struct Hello {
  std::string encode() const;
  static Hello decode(std::string_view bytes, std::string_view peer);

  // As the receiver knows it.
  std::string trail;
  // 0 to send the trail. Otherwise this is a line for requests, and the number is that of a welcome.
  uint64_t session = 0;
  TrailSource source;
  // The sender has the commits after this.
  Checkpoint start;
};

struct Welcome {
  std::string encode() const;
  static Welcome decode(std::string_view bytes, std::string_view peer);

  uint64_t session = 0;
  Position resume;
};

// It ends a group of whole transactions, which may have none.
struct GroupEnd {
  std::string encode() const;
  static GroupEnd decode(std::string_view bytes, std::string_view peer);

  Checkpoint reached;
  // By the clock of the capture's host, the source had committed no more by then. 0 if that is not known.
  int64_t complete_at_us = 0;
};

struct Receipt {
  std::string encode() const;
  static Receipt decode(std::string_view bytes, std::string_view peer);

  Position durable;
  // As in StageProgress.
  std::optional<Position> applied;
  // Which stage further on needs help, if any.
  std::string trouble;
};

}  // namespace tandem
