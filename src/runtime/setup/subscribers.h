#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/setup/setup.h"

namespace tandem {

// A change's place in a trail.
struct ChangeId {
  // "POSITION:NUMBER". Throws a usage error for anything else.
  static ChangeId parse(const std::string& text);
  std::string to_string() const;
  friend auto operator<=>(const ChangeId&, const ChangeId&) = default;

  static constexpr uint64_t after_all = std::numeric_limits<uint64_t>::max();

  Position position;
  // In its transaction, from 1.
  uint64_t number = after_all;
};

// What a subscriber that is not in the config asks for.
struct Interest {
  StageRules rules() const;
  friend bool operator==(const Interest&, const Interest&) = default;

  std::vector<std::string> topics;
  std::vector<std::string> tables;
  std::string where;
};

struct Subscriber {
  std::string name;
  std::string trail;
  // Unset for a subscriber that is in the config.
  std::optional<Interest> interest;
  // Everything up to `acknowledged` is acknowledged, in the trail with this id.
  uint64_t trail_id = 0;
  ChangeId acknowledged;
  std::string renames;
  // The trail that it last read is gone. Not stored.
  bool has_lost_its_trail = false;
};

// The subscribers' part of the state folder. Each subscriber has a cursor that keeps its unread trail from
// being pruned. `setup` must outlive this object.
class Subscribers {
 public:
  explicit Subscribers(const Setup& setup) : setup_(setup) {}

  static std::string cursor_of(const std::string& name) { return "@" + name; }

  // Does not open the trail, so it works even if that is damaged.
  std::vector<std::string> names_on(const std::string& trail) const;
  // The subscribers in the config, and all that are stored.
  std::vector<Subscriber> list() const;
  // Throws a usage error if there is none.
  Subscriber find(const std::string& name) const;
  // A new subscriber starts at the trail's oldest change. Repeating the same call changes nothing.
  void add(const std::string& name, const std::string& trail, const Interest& interest) const;
  // The stored position never moves back, even if another process acknowledges at the same time.
  void store(const Subscriber& subscriber, bool is_new = false) const;
  void drop(const std::string& name) const;
  // Throws a usage error if its capture has not run, or it has been taken out of the config.
  SubscriberConfig config_of(const Subscriber& subscriber) const;

 private:
  std::set<std::string> names() const;
  std::string directory() const { return setup_.config().state_directory + "/subscribers"; }
  std::optional<Subscriber> read(const std::string& name) const;
  Subscriber as_of_now(Subscriber subscriber) const;

  const Setup& setup_;
};

// The names of the cursors that keep a capture's trail from being pruned, even before they exist.
std::vector<std::string> holders_of(const Config& config, const std::string& trail);

}  // namespace tandem
