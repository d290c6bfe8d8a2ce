#pragma once

#include <string>
#include <unordered_set>

#include "verify/table_pair.h"

namespace tandem {

// The rows whose state in two views says nothing about whether replication is right.
struct Unsettled {
  std::unordered_set<uint64_t> moving;
  std::unordered_set<uint64_t> parked;
  // If set, that goes for every row.
  std::string everything_because;
  // Other views would be no better.
  bool is_lasting = false;
};

// Opens a view of each side, as near to the same moment of the source as it can get them.
class Aligner {
 public:
  virtual ~Aligner() = default;

  // Whether it knows which rows were moving. If not, only time can tell.
  virtual bool is_exact() const = 0;
  // With `holds_target`, replication writes nothing more to the target until close(), if it can be held.
  virtual void open(bool holds_target) = 0;
  virtual Unsettled unsettled_in(const TablePair& table) = 0;
  // Also after an error.
  virtual void close() = 0;
};

// For databases whose replication is out of reach.
class PlainAligner : public Aligner {
 public:
  explicit PlainAligner(BySide<Viewer*> viewers) : viewers_(viewers) {}

  bool is_exact() const override { return false; }
  void open(bool /*holds_target*/) override {
    for (const Side side : both_sides) viewers_[side]->begin();
  }
  Unsettled unsettled_in(const TablePair& /*table*/) override { return {}; }
  void close() override {
    for (const Side side : both_sides) viewers_[side]->end();
  }

 private:
  BySide<Viewer*> viewers_;
};

// Closes an aligner's views when it goes.
class OpenViews {
 public:
  OpenViews(Aligner& aligner, bool holds_target) : aligner_(aligner) {
    try {
      aligner.open(holds_target);
    } catch (...) {
      aligner.close();
      throw;
    }
  }
  OpenViews(const OpenViews&) = delete;
  OpenViews& operator=(const OpenViews&) = delete;
  ~OpenViews() { aligner_.close(); }

 private:
  Aligner& aligner_;
};

}  // namespace tandem
