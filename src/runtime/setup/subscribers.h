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
  // Unset for one of the config's.
  std::optional<Interest> interest;
  // It has acknowledged everything up to here, in the trail with that id.
  uint64_t trail_id = 0;
  ChangeId acknowledged;
  std::string renames;
  // The trail that it last read is gone. Not stored.
  bool has_lost_its_trail = false;
};

// The subscribers' part of the state folder. Each holds its trail with a cursor. `setup` must outlive it.
class Subscribers {
 public:
  explicit Subscribers(const Setup& setup) : setup_(setup) {}

  static std::string cursor_of(const std::string& name) { return "@" + name; }

  // It does not read the trail, which may be damaged.
  std::vector<std::string> names_on(const std::string& trail) const;
  // Those of the config, and all that have been stored.
  std::vector<Subscriber> list() const;
  // Throws a usage error if there is none.
  Subscriber find(const std::string& name) const;
  // It starts with the oldest that the trail holds. Adding it again just as it is changes nothing.
  void add(const std::string& name, const std::string& trail, const Interest& interest) const;
  // Never goes back, whoever else acknowledges meanwhile.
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

// The names of the cursors that a capture's trail is kept for, even before they exist.
std::vector<std::string> holders_of(const Config& config, const std::string& trail);

}  // namespace tandem
