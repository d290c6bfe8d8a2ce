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
// copy. Methods that write need an open transaction.
class DeferredDdl {
 public:
  // `target` must outlive it.
  DeferredDdl(Target& target, std::string apply_id, bool keeps_data);

  bool empty() const { return deferred_.empty(); }
  std::vector<Alteration> all() const;
  bool reshapes(const TableName& table) const;
  // Whether `alteration` creates an object, such as a view, that may use a column whose change is deferred.
  // Creating it now would block that change.
  bool must_wait(const Alteration& alteration) const;
  // Defers dropping a type that such a column still uses, and renames the type to free its name. Returns
  // false if the rename fails.
  bool set_aside(const Definition& type);
  // Any rename in `alteration` must have been made already.
  void add(Alteration alteration);
  // Merges the object's deferred alteration, if any, into `next`, which then starts from what the target
  // really has. Returns false if the two cancel out.
  bool merge_into(Alteration& next);
  void clear();

  // Makes the deferred table and column changes of the just emptied `tables`. Throws if one fails.
  void reshape(const std::set<TableName>& tables);
  // Makes the other deferred alterations that work now, except those of `outdated` tables. Returns why one
  // still fails, or nothing. `is_last_chance`: no copy is left to wait for, so optional ones are left out.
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
