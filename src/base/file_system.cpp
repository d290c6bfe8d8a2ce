#include "base/file_system.h"

#include <cerrno>
#include <filesystem>

#include "base/error.h"

namespace tandem {
namespace {

struct FileError : Error {
  FileError(const Error& error, int its_code) : Error(error), code(its_code) {}
  int code;
};

}  // namespace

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

void FileSystem::make_directory(const std::string& path) {
  std::vector<std::string> missing;
  for (std::string step = path; !exists(step); step = parent_directory(step)) missing.push_back(step);
  for (; !missing.empty(); missing.pop_back()) {
    create_directory(missing.back());
    sync_directory(parent_directory(missing.back()));
  }
}

void FileSystem::sync_with_parents(const std::string& directory) {
  sync_directory(directory);
  for (std::string step = directory; parent_directory(step) != step;) {
    try {
      sync_directory(step = parent_directory(step));
    } catch (const FileError& error) {
      // A parent that cannot be opened, or does not support syncs, is not one that Tandem created.
      if (error.code == EIO || error.code == ENOSPC) throw;
    }
  }
}

void fail_on_file(std::string_view action, const std::string& path, int code) {
  const std::string cause =
      fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(code));
  if ((code == ENOSPC || code == EDQUOT) && action != "sync") {
    throw FileError(transient_error(cause, "free some space on that disk"), code);
  }
  const bool denied = code == EACCES || code == EPERM;
  throw FileError(operator_error(cause, denied ? "run Tandem as the user who owns it" : ""), code);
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
