#include "model/provenance.h"

#include <fmt/format.h>

#include "base/text.h"
#include "model/value.h"

namespace tandem {
namespace {

std::string shown(const std::string& text) { return Value(Value::Form::text, text).describe(); }

}  // namespace

std::string Provenance::describe() const {
  std::string text;
  if (is_forwarded()) {
    text = is_copy ? ", copied from " + origin : fmt::format(", from {} at {}", origin, last.to_string());
  }
  if (!route.empty()) text += " through " + join(route, " and ");
  if (!tag.empty()) text += ", tag " + shown(tag);
  for (const auto& [name, value] : attributes) text += fmt::format(", {} = {}", shown(name), shown(value));
  return text;
}

std::string Provenance::encode() const {
  std::string out;
  put_string(out, origin);
  if (is_forwarded()) {
    first.encode(out);
    last.encode(out);
    put_byte(out, held_back ? 1 : 0);
    if (held_back) held_back->encode(out);
    gaps_through.encode(out);
    put_strings(out, route);
    put_byte(out, is_copy ? 1 : 0);
  }
  put_string(out, tag);
  put_varint(out, attributes.size());
  for (const auto& [name, value] : attributes) {
    put_string(out, name);
    put_string(out, value);
  }
  return out;
}

Provenance Provenance::decode(ByteReader& in) {
  Provenance provenance{.origin = std::string(in.string())};
  if (provenance.is_forwarded()) {
    provenance.first = Position::decode(in);
    provenance.last = Position::decode(in);
    if (in.byte() != 0) provenance.held_back = Position::decode(in);
    provenance.gaps_through = Position::decode(in);
    provenance.route = in.strings();
    provenance.is_copy = in.byte() != 0;
  }
  provenance.tag = in.string();
  for (size_t left = in.count(); left > 0; --left) {
    const std::string name(in.string());
    provenance.attributes[name] = in.string();
  }
  return provenance;
}

Provenance Provenance::of_applied(const std::string& capture_id, std::string_view note) {
  if (note.empty()) return {.origin = capture_id, .is_copy = true};
  ByteReader in(note, "an apply's note in the source's log");
  return decode(in);
}

}  // namespace tandem
