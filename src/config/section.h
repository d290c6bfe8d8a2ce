#pragma once

#include <toml++/toml.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/error.h"

namespace tandem {

// One table of a config file, read strictly. Every error is a usage error with the file and line.
class Section {
 public:
  // `table` must outlive it. `title` is like "[capture.shop]".
  Section(const toml::table& table, std::string file, std::string title)
      : table_(&table), file_(std::move(file)), title_(std::move(title)) {}

  // Refuses any other key. `unsupported` are names that are reserved for what this version cannot do.
  void allow_only(const std::vector<std::string>& keys,
                  const std::vector<std::string>& unsupported = {}) const;

  bool has(const std::string& key) const { return table_->contains(key); }
  bool is_list(const std::string& key) const { return has(key) && table_->get(key)->is_array(); }
  // With ${NAME} replaced from the environment. An integer counts as its digits.
  std::optional<std::string> text(const std::string& key) const;
  std::string required_text(const std::string& key, const std::string& example) const;
  // Likewise, but a variable in the place of a URL's password is percent-encoded.
  std::string url(const std::string& key) const;
  // A single string counts as a list of one.
  std::vector<std::string> texts(const std::string& key) const;
  std::optional<uint64_t> size(const std::string& key, uint64_t least) const;
  std::optional<Duration> duration(const std::string& key) const;
  std::optional<bool> flag(const std::string& key) const;
  std::optional<int64_t> number(const std::string& key, int64_t least, int64_t most) const;

  template <typename Choice>
  std::optional<Choice> choice(const std::string& key,
                               const std::vector<std::pair<std::string, Choice>>& choices) const {
    std::vector<std::string> names;
    names.reserve(choices.size());
    for (const auto& [name, value] : choices) names.push_back(name);
    const auto chosen = choose(key, names);
    return chosen ? std::optional(choices[*chosen].second) : std::nullopt;
  }

  // The sections [key.NAME], in the order of the file.
  std::vector<std::pair<std::string, Section>> named_sections(const std::string& key) const;
  // The tables in an array.
  std::vector<Section> listed_sections(const std::string& key, const std::string& example) const;

  // At the key's line, or at the section's if there is no such key.
  Error error(const std::string& key, const std::string& cause, const std::string& fix) const;

 private:
  std::optional<size_t> choose(const std::string& key, const std::vector<std::string>& names) const;
  std::string text_of(const std::string& key, const toml::node& node, bool is_url) const;

  const toml::table* table_;
  std::string file_;
  std::string title_;
};

}  // namespace tandem
