#include "web/exchange.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace tandem {

RequestParams::RequestParams(Tree members, const std::vector<std::string>& allowed)
    : members_(std::move(members)) {
  if (members_.kind != Tree::Kind::map) throw usage_error("the body is no JSON object", "send one, or {}");
  for (const Tree& member : members_.children) {
    if (std::ranges::count(allowed, member.name) > 0) continue;
    throw usage_error(
        fmt::format("\"{}\" was not expected", member.name),
        allowed.empty() ? "this route takes nothing" : "this route takes " + join(allowed, ", "));
  }
}

std::optional<std::string> RequestParams::text(std::string_view name) const {
  const Tree* member = find(name);
  if (member == nullptr || member->kind == Tree::Kind::null) return std::nullopt;
  if (!member->is_scalar()) throw usage_error(fmt::format("{} must be a single value", name));
  return member->text;
}

std::string RequestParams::required_text(std::string_view name) const {
  if (auto given = text(name)) return std::move(*given);
  throw usage_error(fmt::format("{} is missing", name), "add it");
}

std::vector<std::string> RequestParams::texts(std::string_view name) const {
  const Tree* member = find(name);
  if (member == nullptr) return {};
  const auto is_text = [](const Tree& item) { return item.kind == Tree::Kind::text; };
  if (member->kind != Tree::Kind::list || member->children.empty() ||
      !std::ranges::all_of(member->children, is_text)) {
    throw usage_error(fmt::format("{} must list one or more strings", name));
  }
  std::vector<std::string> items;
  for (const Tree& item : member->children) items.push_back(item.text);
  return items;
}

std::optional<uint64_t> RequestParams::number(std::string_view name, uint64_t most) const {
  const std::optional<std::string> given = text(name);
  const auto parsed = given ? parse_integer<uint64_t>(*given) : std::nullopt;
  if (given && (!parsed || *parsed > most)) {
    throw usage_error(fmt::format("{} must be a whole number from 0 to {}", name, most));
  }
  return parsed;
}

bool RequestParams::flag(std::string_view name) const {
  const std::string given = text(name).value_or("false");
  if (given != "true" && given != "false") throw usage_error(fmt::format("{} must be true or false", name));
  return given == "true";
}

Answer Answer::of_error(int status, const std::string& cause, const std::string& fix) {
  Json json = {{"error", cause}};
  if (!fix.empty()) json["fix"] = fix;
  return of(json, status);
}

}  // namespace tandem
