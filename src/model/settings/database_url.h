#pragma once

#include <map>
#include <string>
#include <string_view>

#include "model/settings/engine_traits.h"

namespace tandem {

// A database's address, with its secrets taken out so that the rest can be logged and stored.
struct DatabaseUrl {
  // As EngineTraits::name.
  std::string engine;
  // The URL without secrets. A file has its absolute path.
  std::string address;
  // Decoded, by the name of their connection option, such as "password".
  std::map<std::string, std::string> secrets;

  const EngineTraits& traits() const;
  // The name of the database on its server, or of the file. Empty if the URL leaves it to a default.
  std::string catalog() const;

  // A relative path starts from `base_directory`. Errors never repeat the text.
  static DatabaseUrl parse(std::string_view text, const std::string& base_directory);
};

std::string percent_encode(std::string_view text);
// A '%' that starts no escape stands for itself, as people type passwords.
std::string percent_decode(std::string_view text);

// For text that may quote a command line: hides whatever could be the password of a URL.
std::string hide_passwords(std::string_view text);

}  // namespace tandem
