#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "connector/target.h"
#include "schema/ddl_runner.h"

namespace tandem {

// Alterations that failed on rows that were about to be replaced, such as NOT NULL on a column that a rewrite
// has filled. They are stored on the target, follow later changes to their objects, and are made with the new
// copy. Writing is for inside a transaction.
class DeferredDdl {
 public:
  // `target` must outlive it.
  DeferredDdl(Target& target, std::string apply_id, bool keeps_data);

  bool empty() const { return deferred_.empty(); }
  std::vector<Alteration> all() const;
  bool reshapes(const TableName& table) const;
  // Whether it is new and may use a column that has yet to get its type, which it would then prevent.
  bool must_wait(const Alteration& alteration) const;
  // Owes the dropping of a type that such a column still has, and frees its name meanwhile. Returns false if
  // it cannot.
  bool set_aside(const Definition& type);
  // Its renames must have been made.
  void add(Alteration alteration);
  // Makes `next` start from what the target has. Returns false if nothing is left to do.
  bool merge_into(Alteration& next);
  void clear();

  // The columns of tables that have just been emptied. Throws if it cannot.
  void reshape(const std::set<TableName>& tables);
  // All the rest that works now. Returns why something else does not, if there is any.
  // At the last chance, no copy is left to wait for.
  // Those of the `outdated` tables go on waiting.
  std::string settle(bool is_last_chance, const std::set<TableName>& outdated = {});

 private:
  std::string make(const std::vector<Alteration>& alterations, DdlOptions::Rows rows, bool is_last_chance);
  bool reshapes(const Alteration& alteration, const std::set<TableName>& tables) const;
  void erase(const std::string& id);

  Target& target_;
  std::string apply_id_;
  bool keeps_data_;
  std::map<std::string, Alteration> deferred_;
};

}  // namespace tandem
