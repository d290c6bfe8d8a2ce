#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file_system.h"
#include "model/change.h"

namespace tandem {

class ScratchFolder {
 public:
  ScratchFolder() { local_file_system().make_directory(path); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  // In memory where there is such a place, since properties sync thousands of times.
  const std::string path = fmt::format(
      "{}/tandem-unit-{:x}", std::filesystem::exists("/dev/shm") ? "/dev/shm" : "/tmp", random_number());
};

// The cause and fix of the Error that `work` throws; empty if it throws none.
template <typename Work>
std::string error_of(Work work) {
  try {
    work();
  } catch (const Error& error) {
    return error.cause_and_fix();
  }
  return {};
}

inline Value text(std::string_view content) { return {Value::Form::text, content}; }
inline Value integer(std::string_view digits) { return {Value::Form::integer, digits}; }

// public.t (id integer key, v text)
inline SharedSchema two_columns() {
  return std::make_shared<const TableSchema>(TableSchema{
      1, {"public", "t"}, {{"id", LogicalType::integer, "integer"}, {"v", LogicalType::text, "text"}}, {0}});
}

// Keeps a line for each thing that it is given.
struct Transcript : ChangeSink {
  void begin(const TransactionHeader& header) override {
    lines.push_back("begin " + header.position.to_string());
  }
  void add(const Change& change) override { lines.push_back(change.describe()); }
  void commit() override { lines.emplace_back("commit"); }

  std::vector<std::string> lines;
};

}  // namespace tandem
