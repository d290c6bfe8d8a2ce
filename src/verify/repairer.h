#pragma once

#include <functional>
#include <string>

#include "connector/target.h"
#include "verify/observation.h"

namespace tandem {

// Where the corrections of one table go.
class Corrections {
 public:
  virtual ~Corrections() = default;

  // Inside the views that showed the rows.
  virtual void begin(const TablePair& table) = 0;
  // An insert, update or delete. `before` is the key, or the whole row if there is none. Returns false if the
  // target's row is no longer as `seen`.
  virtual bool write(Row before, Row after, const Observation& seen) = 0;
  // After the last read. Only now do they count.
  virtual void commit() = 0;
  virtual void abandon() = 0;
};

// Writes them to the target in one transaction.
class TargetCorrections : public Corrections {
 public:
  // `target` must outlive it. `begin` starts a transaction on it, and throws if replication has moved it on.
  TargetCorrections(Target& target, std::function<void()> begin)
      : target_(target), begin_(std::move(begin)) {}

  void begin(const TablePair& table) override;
  bool write(Row before, Row after, const Observation& seen) override;
  void commit() override { target_.commit(); }
  void abandon() override { target_.rollback(); }

 private:
  Target& target_;
  std::function<void()> begin_;
  const TablePair* table_ = nullptr;
  std::unique_ptr<TableWriter> writer_;
};

// Only shows their SQL.
class ShownCorrections : public Corrections {
 public:
  ShownCorrections(const Viewer& target, std::function<void(const std::string&)> show)
      : target_(target), show_(std::move(show)) {}

  void begin(const TablePair& table) override { table_ = &table; }
  bool write(Row before, Row after, const Observation& seen) override;
  void commit() override {}
  void abandon() override {}

 private:
  const Viewer& target_;
  std::function<void(const std::string&)> show_;
  const TablePair* table_ = nullptr;
};

// Makes the target's rows of `faults` what the source's view shows: deletes first and inserts last, so that
// unique values are free. Returns how many rows it wrote. The caller commits. In a table that `is_shared`,
// rows outside the user's condition are somebody else's.
uint64_t correct(const SuspectReader& reader, const std::vector<Suspect>& faults,
                 const Observations& observations, bool is_shared, Corrections& corrections);

}  // namespace tandem
