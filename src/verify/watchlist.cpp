#include "verify/watchlist.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"

namespace tandem {

WatchedTable examine_table(const TableChoice& choice, const TableName& table, BySide<Viewer*> viewers) {
  std::optional<TablePair> pair = choice.pair_up(table);
  const ShapedTable shaped = choice.shape(table);
  if (!pair) throw operator_error("the target has no table " + shaped.schemas.target.name.to_string());
  if (pair->is_shared() && pair->where(Side::target).empty()) {
    throw usage_error("other applies write it too, and their rows would count as extra",
                      "say with where, in a map rule, which rows are this source's");
  }
  bool can_look_up = pair->has_key();
  for (const Side side : both_sides) {
    {
      const OpenView view(*viewers[side]);
      const std::string& where = pair->where(side);
      viewers[side]->read(pair->schema(side),
                          {.where = where.empty() ? "1 = 0" : fmt::format("1 = 0 AND ({}\n)", where)},
                          [](Row) {});
    }
    can_look_up = can_look_up && viewers[side]->change_probe().is_indexed(pair->schema(side));
  }
  return {std::move(*pair), can_look_up, shaped.modified};
}

void Watchlist::list() {
  const Duration start = clock_.elapsed();
  auto choice = std::make_unique<TableChoice>(viewers_, settings_);
  // Looking costs the source about a hundredth of a core at most, however many tables it has.
  list_at_ = start + 100 * (clock_.elapsed() - start);
  std::erase_if(examined_, [&](const auto& entry) {
    const SourceTable* now = choice->holder_of(entry.first);
    const SourceTable* before = choice_->holder_of(entry.first);
    return now == nullptr || before == nullptr || now->schema != before->schema;
  });
  std::erase_if(troubles_, [&](const auto& entry) { return !choice->tables().contains(entry.first); });
  choice_ = std::move(choice);
}

bool Watchlist::is_current(const Watched& table, const TableChoice& now) {
  const TableName& name = table->pair.schema().name;
  return attempt(name, [&] {
    if (!now.tables().contains(name) || now.pair_up(name) != table->pair) {
      throw transient_error("its definition has changed");
    }
  });
}

void Watchlist::begin_round() {
  if (clock_.elapsed() >= list_at_) list();
  last_failure_.clear();
  std::vector<TableName> failed;
  for (const auto& [name, watched] : examined_) {
    if (!watched) failed.push_back(name);
  }
  for (const TableName& name : failed) {
    examined_.erase(name);
    find(name);
  }
}

Watched Watchlist::find(const TableName& table) {
  const SourceTable* holder = choice_->holder_of(table);
  if (holder == nullptr) return nullptr;
  const TableName name = holder->schema.name;
  if (const auto known = examined_.find(name); known != examined_.end()) return known->second;
  Watched watched;
  if (attempt(name,
              [&] { watched = std::make_shared<WatchedTable>(examine_table(*choice_, name, viewers_)); })) {
    troubles_.erase(name);
  } else {
    TableError& trouble = troubles_[name];
    trouble = {last_failure_.substr(name.to_string().size() + 2), trouble.rounds + 1};
  }
  return examined_[name] = watched;
}

bool Watchlist::attempt(const TableName& table, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::bug) throw;
    for (const Side side : both_sides) {
      viewers_[side]->end();
      // This throws if the trouble is the database's, and not the table's.
      const OpenView view(*viewers_[side]);
    }
    last_failure_ = fmt::format("{}: {}", table.to_string(), error.cause_and_fix());
    log::debug("{}", last_failure_);
    examined_[table] = nullptr;
    if (!troubles_.contains(table)) list_at_ = Duration::min();
    return false;
  }
}

}  // namespace tandem
