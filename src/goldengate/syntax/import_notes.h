#pragma once

#include <compare>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/error.h"

namespace tandem::goldengate {

struct Place {
  // "ext.prm:12".
  std::string to_string() const;
  friend auto operator<=>(const Place&, const Place&) = default;

  std::string file;
  size_t line = 0;
};

// A remark on a line that was not translated exactly. It names keywords and tables but never quotes the line,
// which could hold a password in an unexpected place.
struct ImportNote {
  enum class Weight { needs_manual_work, note };

  std::string to_string() const;
  friend auto operator<=>(const ImportNote&, const ImportNote&) = default;

  Place place;
  Weight weight = Weight::note;
  std::string text;
};

class ImportNotes {
 public:
  void note(const Place& place, const std::string& text) {
    all_.insert({place, ImportNote::Weight::note, text});
  }
  void needs_manual_work(const Place& place, const std::string& text) {
    all_.insert({place, ImportNote::Weight::needs_manual_work, text});
  }
  std::vector<ImportNote> in_order() const { return {all_.begin(), all_.end()}; }

 private:
  std::set<ImportNote> all_;
};

// Gives up on one statement or clause. Whoever catches it decides what must be held back.
struct Untranslatable : std::runtime_error {
  Untranslatable(Place where, const std::string& why) : std::runtime_error(why), place(std::move(where)) {}

  Place place;
};

// Gives up on the whole import.
Error refusal_at(const Place& place, const std::string& cause, const std::string& fix);

// Fit for one line of a terminal or of a TOML comment.
std::string printable(std::string_view text);

}  // namespace tandem::goldengate
