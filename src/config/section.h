#pragma once

#include <toml++/toml.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "model/settings/rule.h"

namespace tandem {

struct UnsetVariable : Error {
  explicit UnsetVariable(const Error& error) : Error(error) {}
};

// One table of a config file, read strictly. Every error is a usage error with the file and line.
class Section {
 public:
  // `table` must outlive it. `title` is like "[capture.shop]".
  Section(const toml::table& table, std::string file, std::string title)
      : table_(&table), file_(std::move(file)), title_(std::move(title)) {}

  // Refuses any other key.
  void allow_only(const std::vector<std::string>& keys) const;

  bool has(const std::string& key) const { return table_->contains(key); }
  bool is_list(const std::string& key) const { return has(key) && table_->get(key)->is_array(); }
  bool is_table(const std::string& key) const { return has(key) && table_->get(key)->is_table(); }
  std::vector<std::string> keys() const;
  // The file and the key's line, or the section's if there is no such key.
  std::string place(const std::string& key) const;

  // With ${NAME} replaced from the environment. An integer counts as its digits.
  std::optional<std::string> text(const std::string& key) const;
  std::string required_text(const std::string& key, const std::string& example) const;
  // Likewise, but a variable in the place of a URL's password is percent-encoded.
  std::string url(const std::string& key) const;
  // A single string counts as a list of one.
  std::vector<std::string> texts(const std::string& key) const;
  std::optional<uint64_t> size(const std::string& key, uint64_t least) const;
  std::optional<Duration> duration(const std::string& key, Duration least = 1s) const;
  std::optional<bool> flag(const std::string& key) const;
  std::optional<int64_t> number(const std::string& key, int64_t least, int64_t most,
                                const std::string& fix = {}) const;
  // The keys and values of a table, in key order.
  std::vector<std::pair<std::string, std::string>> pairs(const std::string& key,
                                                         const std::string& example) const;

  // For expressions and types: the text, with its unexpanded form and its place for messages.
  std::optional<ConfigExpression> written(const std::string& key) const;
  std::vector<std::pair<std::string, ConfigExpression>> written_pairs(const std::string& key,
                                                                      const std::string& example) const;
  // A single value counts as a list of one.
  std::vector<Literal> literals(const std::string& key) const;
  // The table under a key.
  std::optional<Section> child(const std::string& key, const std::string& example) const;

  template <typename Choice>
  std::optional<Choice> choice(const std::string& key,
                               const std::vector<std::pair<std::string, Choice>>& choices) const {
    std::vector<std::string> names;
    names.reserve(choices.size());
    for (const auto& [name, value] : choices) names.push_back(name);
    const auto written = text(key);
    return written ? std::optional(choices[choose(key, *written, names)].second) : std::nullopt;
  }

  // A list of one or more of `names`, which are in the order of the enumerators.
  template <typename Choice>
  std::set<Choice> choices(const std::string& key, const std::vector<std::string>& names) const {
    std::set<Choice> chosen;
    for (const std::string& written : texts(key)) {
      chosen.insert(static_cast<Choice>(choose(key, written, names)));
    }
    require(!chosen.empty(), key, key + " is empty", "list some, or remove the key");
    return chosen;
  }

  // What the key names: one of the sections [kind.NAME].
  template <typename Named>
  const Named& refer(const std::string& key, const std::map<std::string, Named>& known,
                     const std::string& kind) const {
    std::vector<std::string> names;
    names.reserve(known.size());
    for (const auto& [name, value] : known) names.push_back(name);
    return known.at(refer_by_name(key, names, kind));
  }

  // The sections [key.NAME], in the order of the file.
  std::vector<std::pair<std::string, Section>> named_sections(const std::string& key) const;
  // The tables in an array.
  std::vector<Section> listed_sections(const std::string& key, const std::string& example) const;

  // At the key's line, or at the section's if there is no such key.
  Error error(const std::string& key, const std::string& cause, const std::string& fix) const;

  void require(bool holds, const std::string& key, const std::string& cause, const std::string& fix) const {
    if (!holds) throw error(key, cause, fix);
  }

 private:
  size_t choose(const std::string& key, const std::string& written,
                const std::vector<std::string>& names) const;
  std::string refer_by_name(const std::string& key, const std::vector<std::string>& names,
                            const std::string& kind) const;
  Literal literal_of(const std::string& key, const toml::node& node) const;
  std::string text_of(const std::string& key, const toml::node& node, bool is_url) const;

  const toml::table* table_;
  std::string file_;
  std::string title_;
};

}  // namespace tandem
