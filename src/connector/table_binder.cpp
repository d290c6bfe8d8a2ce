#include "connector/table_binder.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "connector/target.h"

namespace tandem {

std::vector<size_t> match_columns(const TableSchema& source, const std::vector<WritableColumn>& target,
                                  NameMatch match) {
  const auto folded = [&](const std::string& name) {
    return match == NameMatch::exact ? name : ascii_lower(name);
  };
  std::vector<std::string> names;
  names.reserve(target.size());
  for (const WritableColumn& column : target) names.push_back(folded(column.name));
  std::vector<size_t> places;
  for (const Column& wanted : source.columns) {
    places.push_back(std::ranges::find(names, folded(wanted.name)) - names.begin());
    if (places.back() == target.size()) throw missing_column_error(source.name, wanted);
  }
  for (size_t place = 0; place < target.size(); ++place) {
    const auto& [name, needs_value] = target[place];
    if (std::ranges::count(places, place) > 0) continue;
    if (std::ranges::count(source.generated, name) > 0) throw uncomputed_column_error(source.name, name);
    if (!needs_value) continue;
    throw operator_error(
        fmt::format("column \"{}\" of {} on the target needs a value, and the source has no such column",
                    name, source.name.to_string()),
        "drop it, give it a default, or allow NULL");
  }
  return places;
}

std::optional<size_t> choose_key(const TableSchema& source, const std::vector<KeyCandidate>& candidates) {
  const auto in_key = [&](size_t column) { return std::ranges::count(source.key, column) > 0; };
  auto chosen = std::ranges::find_if(
      candidates, [&](const KeyCandidate& one) { return std::ranges::all_of(one.columns, in_key); });
  if (chosen == candidates.end() && !source.key_is_substitute && source.before_image == BeforeImage::all) {
    chosen = std::ranges::find(candidates, true, &KeyCandidate::is_fallback);
  }
  return chosen == candidates.end() ? std::nullopt : std::optional<size_t>(chosen - candidates.begin());
}

void require_no_key_needed(const TableSchema& source, Use use, char quote, const std::string& fix_opening) {
  if (source.key_is_substitute || source.before_image == BeforeImage::all || use == Use::load) return;
  const std::string key =
      join(source.key, ", ", [&](size_t column) { return enquote(source.columns[column].name, quote); });
  throw operator_error(
      fmt::format("table {} on the target has no unique index on ({}), by which the source identifies rows",
                  source.name.to_string(), key),
      fmt::format("{} ({});", fix_opening, key));
}

}  // namespace tandem
