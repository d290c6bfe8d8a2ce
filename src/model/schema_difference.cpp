#include "model/schema_difference.h"

#include <algorithm>
#include <array>

namespace tandem {
namespace {

void put_attributes(std::string& out, const std::vector<SchemaDifference::Attribute>& attributes) {
  put_varint(out, attributes.size());
  for (const auto& [name, on_source, on_target] : attributes) {
    for (const std::string* text : {&name, &on_source, &on_target}) put_string(out, *text);
  }
}

}  // namespace

std::string_view name_of(Severity severity) {
  constexpr std::array<std::string_view, 6> names = {"fault",          "blocks cutover", "undecided",
                                                     "set at cutover", "accepted",       "harmless"};
  return names.at(static_cast<size_t>(severity));
}

std::string_view name_of(SchemaDifference::Verdict verdict) {
  constexpr std::array<std::string_view, 3> names = {"different", "missing", "extra"};
  return names.at(static_cast<size_t>(verdict));
}

bool SchemaDifference::differs_in(std::string_view attribute) const {
  return verdict == Verdict::different && std::ranges::count(attributes, attribute, &Attribute::name) > 0;
}

uint64_t SchemaDifference::digest() const {
  std::string text = object;
  put_attributes(text, attributes);
  return checksum(text, static_cast<uint64_t>(verdict));
}

void SchemaDifference::encode(std::string& out) const {
  put_string(out, object);
  put_string(out, table);
  put_byte(out, static_cast<uint8_t>(verdict));
  put_byte(out, static_cast<uint8_t>(severity));
  put_attributes(out, attributes);
}

SchemaDifference SchemaDifference::decode(ByteReader& in) {
  SchemaDifference difference{std::string(in.string()), std::string(in.string()),
                              in.enumerator(Verdict::extra), in.enumerator(Severity::harmless)};
  for (size_t left = in.count(); left > 0; --left) {
    difference.attributes.push_back(
        {std::string(in.string()), std::string(in.string()), std::string(in.string())});
  }
  return difference;
}

uint64_t SchemaReport::count(Severity severity) const {
  return std::ranges::count(differences, severity, &SchemaDifference::severity);
}

void SchemaReport::encode(std::string& out) const {
  put_varint(out, objects);
  put_string(out, why_undecided);
  put_string(out, problem);
  put_varint(out, differences.size());
  for (const SchemaDifference& difference : differences) difference.encode(out);
}

SchemaReport SchemaReport::decode(ByteReader& in) {
  SchemaReport report{
      .objects = in.varint(), .why_undecided = std::string(in.string()), .problem = std::string(in.string())};
  for (size_t left = in.count(); left > 0; --left) report.differences.push_back(SchemaDifference::decode(in));
  return report;
}

}  // namespace tandem
