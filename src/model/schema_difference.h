#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace tandem {

// What follows from a difference, worst first. The numbers are stored.
enum class Severity : uint8_t {
  fault,
  // Replication can live with it, but the application may not.
  blocks_cutover,
  // A schema change is on its way.
  undecided,
  set_at_cutover,
  accepted,
  harmless,
};
std::string_view name_of(Severity severity);

// One object in which two schemas differ.
struct SchemaDifference {
  // The numbers are stored.
  enum class Verdict : uint8_t { different, missing, extra };

  // A value is empty where that side has none.
  struct Attribute {
    std::string name;
    std::string on_source;
    std::string on_target;
  };

  bool stands_in_way() const { return severity <= Severity::undecided; }
  bool differs_in(std::string_view attribute) const;
  // Covers the values too, so that an accepted difference is reported again when they change.
  uint64_t digest() const;

  void encode(std::string& out) const;
  static SchemaDifference decode(ByteReader& in);

  // Such as "index public.people.people_email", in the target's names.
  std::string object;
  // Empty unless it is, or is part of, a table.
  std::string table;
  Verdict verdict = Verdict::different;
  Severity severity = Severity::fault;
  std::vector<Attribute> attributes;
  // Why a repair did not fix the difference.
  std::string error;
};
std::string_view name_of(SchemaDifference::Verdict verdict);

// The outcome of comparing two schemas.
struct SchemaReport {
  uint64_t count(Severity severity) const;
  bool is_equal() const {
    return problem.empty() && count(Severity::fault) + count(Severity::undecided) == 0;
  }

  void encode(std::string& out) const;
  static SchemaReport decode(ByteReader& in);

  // How many objects the source has.
  uint64_t objects = 0;
  uint64_t repaired = 0;
  std::vector<SchemaDifference> differences;
  std::string why_undecided;
  // Why the schemas could not be compared.
  std::string problem;
};

}  // namespace tandem
