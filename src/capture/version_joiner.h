#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/scratch_map.h"
#include "model/change.h"

namespace tandem {

// Gives each change of a multi-writer table its row's version, which the engine logs apart from it.
// One transaction at a time.
class VersionJoiner {
 public:
  using Take = std::function<void(const Change&)>;

  VersionJoiner(FileSystem& files, std::string scratch_directory)
      : versions_(files, std::move(scratch_directory)) {}

  // The table's newest schema, for tombstones that come without a change.
  void expect(const SharedSchema& table);
  // A row written to a version table. These come first.
  void learn(const Change& change);
  // An update of the key becomes a delete and an insert, since each key has a version of its own.
  void join(const Change& change, const std::string& version_table, const Take& take);
  // Hands over the tombstones of rows that came and went unseen, and forgets the transaction.
  void finish(const Take& take);
  void forget();

 private:
  void hand_over(Change change, const std::string& version_table, const Take& take);
  void store(const std::string& key, const Version& version, bool is_handed_over);

  ScratchMap versions_;
  bool has_tombstones_ = false;
  std::map<std::string, SharedSchema> tables_;
};

}  // namespace tandem
