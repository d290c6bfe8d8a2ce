#include "goldengate/syntax/import_notes.h"

#include "base/text.h"

namespace tandem::goldengate {

std::string Place::to_string() const { return fmt::format("{}:{}", printable(file), line); }

std::string ImportNote::to_string() const {
  return fmt::format("{}: {}: {}", place.to_string(), weight == Weight::note ? "note" : "not translated",
                     printable(text));
}

Error refusal_at(const Place& place, const std::string& cause, const std::string& fix) {
  return usage_error(fmt::format("{}: {}", place.to_string(), cause), fix);
}

std::string printable(std::string_view text) {
  const bool is_utf8 = is_valid_utf8(text);
  std::string shown(text);
  for (char& letter : shown) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7f || (code > 0x7f && !is_utf8)) letter = '?';
  }
  return shown;
}

}  // namespace tandem::goldengate
