#include "base/file_system.h"

#include <filesystem>

namespace tandem {

std::string File::read(uint64_t offset, size_t at_most) {
  std::string bytes(at_most, '\0');
  bytes.resize(read_at(offset, bytes));
  return bytes;
}

std::optional<std::string> FileSystem::read_file(const std::string& path) {
  const auto file = open_to_read(path);
  if (!file) return std::nullopt;
  return file->read(0, file->size());
}

void FileSystem::replace_file(const std::string& path, std::string_view contents, Durability durability) {
  const std::string draft = path + ".new";
  const auto file = open_to_write(draft);
  file->write_at(0, contents);
  file->truncate(contents.size());
  if (durability == Durability::synced) file->sync();
  rename(draft, path);
  if (durability == Durability::synced) sync_directory(parent_directory(path));
}

std::string parent_directory(const std::string& path) {
  const std::string parent = std::filesystem::path(path).parent_path();
  return parent.empty() ? "." : parent;
}

std::string absolute_path(const std::string& path, const std::string& base) {
  std::error_code problem;
  const auto whole = std::filesystem::absolute(std::filesystem::path(base) / path);
  const auto resolved = std::filesystem::weakly_canonical(whole, problem);
  std::string text = problem ? whole : resolved;
  if (text.size() > 1 && text.back() == '/') text.pop_back();
  return text;
}

}  // namespace tandem
