#include "base/tree.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ranges>
#include <utility>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"

namespace tandem {
namespace {

using Kind = Tree::Kind;

class Builder : public nlohmann::json_sax<nlohmann::json> {
 public:
  bool null() override { return add({}); }
  bool boolean(bool flag) override { return add(Tree::of_flag(flag)); }
  bool number_integer(int64_t number) override { return add(Tree::of_integer(number)); }
  bool number_unsigned(uint64_t number) override {
    return add({std::in_range<int64_t>(number) ? Kind::integer : Kind::number, std::to_string(number)});
  }
  bool number_float(double /*rounded*/, const std::string& digits) override {
    return add({Kind::number, digits});
  }
  bool string(std::string& text) override { return add({Kind::text, std::move(text)}); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool key(std::string& name) override {
    name_ = std::move(name);
    return true;
  }
  bool start_object(size_t /*size*/) override { return open(Kind::map); }
  bool start_array(size_t /*size*/) override { return open(Kind::list); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    throw Error(ErrorKind::rejected, fmt::format("it is not valid JSON, at byte {}", position));
  }

  Tree take() { return std::move(open_.front().children.front()); }

 private:
  bool add(Tree value) {
    open_.back().add(std::exchange(name_, {}), std::move(value));
    return true;
  }

  bool open(Kind kind) {
    if (open_.size() > deepest_tree) {
      throw Error(ErrorKind::rejected, fmt::format("the JSON is nested more than {} deep", deepest_tree));
    }
    open_.push_back({.kind = kind, .name = std::exchange(name_, {})});
    return true;
  }

  bool close() {
    Tree done = std::move(open_.back());
    open_.pop_back();
    open_.back().children.push_back(std::move(done));
    return true;
  }

  std::vector<Tree> open_{1};
  std::string name_;
};

std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Tree Tree::of_texts(const std::vector<std::string>& texts) {
  Tree list{Kind::list};
  for (const std::string& text : texts) list.children.push_back(of_text(text));
  return list;
}

Tree Tree::parse_json(std::string_view json) {
  Builder builder;
  nlohmann::json::sax_parse(json, &builder);
  return builder.take();
}

const Tree* Tree::find(std::string_view member) const {
  for (const Tree& child : std::views::reverse(children)) {
    if (kind == Kind::map && child.name == member) return &child;
  }
  return nullptr;
}

void Tree::restore_kinds(const Tree& original) {
  const bool is_same_number = kind == Kind::text && original.kind == Kind::number && text == original.text;
  if (is_same_number || (kind == Kind::list && children.empty() && original.kind == Kind::map)) {
    kind = original.kind;
  }
  for (size_t at = 0; at < children.size() && kind == original.kind; ++at) {
    const Tree* was = original.find(children[at].name);
    if (kind == Kind::list) was = at < original.children.size() ? &original.children[at] : nullptr;
    if (was != nullptr) children[at].restore_kinds(*was);
  }
}

std::string_view Tree::text_of(std::string_view member) const {
  const Tree* found = find(member);
  return found == nullptr ? std::string_view() : found->text;
}

Tree& Tree::add(std::string member, Tree value) {
  value.name = std::move(member);
  return children.emplace_back(std::move(value));
}

std::string Tree::to_json() const {
  if (kind == Kind::null) return "null";
  if (kind < Kind::real) return text;
  if (kind == Kind::list) return '[' + join(children, ",", std::mem_fn(&Tree::to_json)) + ']';
  if (kind == Kind::map) {
    return '{' +
           join(children, ",",
                [](const Tree& child) { return json_string(child.name) + ':' + child.to_json(); }) +
           '}';
  }
  if (kind != Kind::bytes && is_valid_utf8(text)) return json_string(text);
  std::string json = R"({"hex":")";
  append_hex(json, text);
  return json + R"("})";
}

}  // namespace tandem
