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

  // The trail's name on the receiving host.
  std::string trail;
  // 0 on the channel that sends the trail. On a channel for requests, the session from the Welcome.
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

// Ends a group of whole transactions. An empty group is a heartbeat.
struct GroupEnd {
  std::string encode() const;
  static GroupEnd decode(std::string_view bytes, std::string_view peer);

  Checkpoint reached;
  // The source had no later commit at this time, by the clock of the capture's host. 0 if unknown.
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
