#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "connector/target.h"
#include "verify/observation.h"

namespace tandem {

// Where the corrections of one table go.
class Corrections {
 public:
  virtual ~Corrections() = default;

  // If false, it only shows SQL. That SQL needs the target's whole row, to guard against a later change.
  virtual bool writes_target() const = 0;
  // Called while the views that showed the faults are still open.
  virtual void begin(const TablePair& table) = 0;
  // An insert, update or delete. `before` is the key, or the whole row if none is stored. Returns false if
  // the target's row is no longer as `seen`.
  virtual bool write(Row before, Row after, const Observation& seen) = 0;
  // Called after the last read. The corrections take effect only now.
  virtual void commit() = 0;
  virtual void abandon() = 0;
};

// Writes the corrections to the target in one transaction.
class TargetCorrections : public Corrections {
 public:
  // `begin` starts a transaction, and throws if replication has moved the target on.
  TargetCorrections(std::function<std::unique_ptr<Target>()> connect, std::function<void(Target&)> begin)
      : connect_(std::move(connect)), begin_(std::move(begin)) {}

  bool writes_target() const override { return true; }
  void begin(const TablePair& table) override;
  bool write(Row before, Row after, const Observation& seen) override;
  void commit() override;
  void abandon() override;
  // The part of begin() that writes nothing. Throws if the target could not hold the rows exactly.
  void open(const TablePair& table);

 private:
  std::function<std::unique_ptr<Target>()> connect_;
  std::function<void(Target&)> begin_;
  // Only during a repair.
  std::unique_ptr<Target> target_;
  const TablePair* table_ = nullptr;
  std::unique_ptr<TableWriter> writer_;
};

// Only shows the corrections as SQL. It refuses the same tables as a real repair.
class ShownCorrections : public Corrections {
 public:
  ShownCorrections(const Viewer& target, TargetCorrections real, std::function<void(const std::string&)> show)
      : target_(target), real_(std::move(real)), show_(std::move(show)) {}

  bool writes_target() const override { return false; }
  void begin(const TablePair& table) override;
  bool write(Row before, Row after, const Observation& seen) override;
  void commit() override {}
  void abandon() override {}

 private:
  const Viewer& target_;
  TargetCorrections real_;
  std::function<void(const std::string&)> show_;
  const TablePair* table_ = nullptr;
};

// Makes the target's rows of `faults` what the source's view shows: deletes first and inserts last, so that
// unique values are free. Returns how many rows it wrote for each fault. The caller commits.
std::unordered_map<uint64_t, uint64_t> correct(const SuspectReader& reader,
                                               const std::vector<Suspect>& faults,
                                               const Observations& observations, Corrections& corrections);

}  // namespace tandem
