// Engines report schema changes in different units: SQLite a whole table, others a column or an index. So
// each alteration is first split into portable pieces (table, column, NOT NULL, default, index), which are
// then planned table by table. Existing tables are altered under their old names, then renamed, and new
// tables come last, since they may take a name that was just freed.
#include "cross_engine/portable_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "cross_engine/portable_sql.h"

namespace tandem {
namespace {

using Kind = ObjectKind;
using Role = DdlStep::Role;

// What an alteration does to one portable part. `place` is the alteration's index, and `whole` its kind.
struct Piece : Alteration {
  size_t place = 0;
  Kind whole = Kind::table;
};

std::vector<Piece> pieces_of(const Portability& from, const Alteration& alteration, size_t place) {
  std::vector<Piece> pieces;
  for (const auto side : {&Alteration::before, &Alteration::after}) {
    for (Definition& object :
         alteration.*side ? from.describe(*(alteration.*side)) : std::vector<Definition>()) {
      // In a rebuilt table ids mean nothing, so old and new parts are matched by name.
      if (alteration.is_rebuild()) {
        object.id = fmt::format("{} {}", name_of(object.kind),
                                object.kind == Kind::table ? "" : ascii_lower(object.part));
      }
      const auto same =
          std::ranges::find(pieces, object.id, [](const Piece& piece) { return piece.latest().id; });
      (same == pieces.end() ? pieces.emplace_back(Piece{{}, place, alteration.kind()}) : *same).*side =
          std::move(object);
    }
  }
  return pieces;
}

class TablePlanner {
 public:
  TablePlanner(const Crossing& crossing, Target& target, TableName table, const std::vector<Piece>& pieces,
               const DdlOptions& options, std::vector<DdlStep>& steps)
      : crossing_(crossing),
        sql_(crossing),
        target_(target),
        table_(std::move(table)),
        heading_(fmt::format("ALTER TABLE {} ", crossing.sql_name_of(table_))),
        pieces_(pieces),
        options_(options),
        steps_(steps) {
    for (const Piece& piece : pieces) {
      if (piece.after) parts_.objects.push_back(*piece.after);
    }
  }

  void plan_creation(size_t place) {
    std::vector<Definition> declared;
    for (const Piece& piece : pieces_) {
      if (is_declared(piece) && !piece.latest().has("primary")) declared.push_back(piece.latest());
    }
    steps_.push_back({place, Role::create, sql_.create_table(table_, parts_, declared, on_target_)});
    for (const Piece& piece : pieces_) {
      if (piece.kind() == Kind::index && !is_declared(piece) && has_columns_of(piece.latest())) {
        steps_.push_back({piece.place, Role::create, sql_.create_index(table_, piece.latest(), on_target_)});
      }
    }
  }

  // Columns are changed under their old names, and added under the new ones.
  void plan_alteration() {
    on_target_ = target_.tables().describe(crossing_.name_of(table_)).value_or(TableSchema());
    for (const Piece& piece : pieces_) {
      if (piece.kind() == Kind::column && piece.before && piece.after &&
          piece.before->part != piece.after->part) {
        old_names_[piece.after->part] = piece.before->part;
      }
    }
    for (const Piece& piece : pieces_) {
      if (piece.kind() == Kind::index && piece.before && !is_same_index(piece)) {
        steps_.push_back({piece.place, Role::drop, sql_.drop_index(table_, *piece.before), true});
      }
    }
    for (const Piece& piece : pieces_) note_change(piece);
    for (const auto& [name, noted] : changes_) {
      const std::string statements =
          target_.schema().alter_column(crossing_.name_of(table_), name, noted.second);
      if (!statements.empty()) steps_.push_back({noted.first, Role::change, statements});
    }
    rename_columns();
    for (const Piece& piece : pieces_) {
      if (piece.kind() == Kind::column && !piece.before) add_column(piece);
    }
    for (const Piece& piece : pieces_) {
      if (piece.kind() != Kind::index || !piece.after || is_same_index(piece) ||
          !has_columns_of(*piece.after)) {
        continue;
      }
      steps_.push_back({piece.place, piece.after->has("unique") ? Role::create : Role::annotation,
                        sql_.create_index(table_, *piece.after, on_target_)});
    }
  }

 private:
  static bool is_declared(const Piece& piece) {
    return piece.kind() == Kind::index && (piece.whole == Kind::table || piece.latest().has("primary"));
  }

  bool has_columns_of(const Definition& index) const {
    return std::ranges::all_of(columns_of_index(index), [&](const std::string& name) {
      return find_like_column(on_target_, name).has_value();
    });
  }

  std::string old_name(const std::string& column) const {
    return old_names_.contains(column) ? old_names_.at(column) : column;
  }

  bool is_same_index(const Piece& piece) const {
    if (!piece.before || !piece.after || piece.changes("unique") ||
        (piece.before->part != piece.after->part && piece.whole != Kind::table)) {
      return false;
    }
    return std::ranges::equal(columns_of_index(*piece.before), columns_of_index(*piece.after), {}, {},
                              [&](const std::string& name) { return old_name(name); });
  }

  bool has_piece(const std::string& column, bool is_added) const {
    return std::ranges::any_of(pieces_, [&](const Piece& piece) {
      return piece.kind() == Kind::column && !(is_added ? piece.before : piece.after) &&
             piece.latest().part == column;
    });
  }

  ColumnChange& change_of(const Column& column, size_t place) {
    return changes_.try_emplace(column.name, place, ColumnChange()).first->second.second;
  }

  void retype(Column& column, Column wanted, size_t place) {
    wanted.name = column.name;
    if (crossing_.to.type_of(wanted) != crossing_.to.type_of(column)) {
      change_of(column, place).type = wanted.native_type;
    }
    column = wanted;
  }

  // A unique index must cover whole values, so a TEXT or BLOB column in it gets a type with a length.
  void make_fit_for_key(const Piece& piece) {
    const std::vector<std::string> columns = columns_of_index(*piece.after);
    for (const std::string& name : columns) {
      const auto found = find_like_column(on_target_, old_name(name));
      if (!found || crossing_.to.type_of(on_target_.columns[*found]).most_bytes == 0) continue;
      retype(on_target_.columns[*found],
             crossing_.to.declare(crossing_.to.type_of(on_target_.columns[*found]), {std::ssize(columns)}),
             piece.place);
    }
  }

  void note_change(const Piece& piece) {
    if (piece.kind() == Kind::index && piece.after && piece.after->has("unique")) {
      return make_fit_for_key(piece);
    }
    const std::string& name = piece.latest().part;
    const auto found = find_like_column(on_target_, piece.after ? old_name(name) : name);
    if (!found || piece.kind() == Kind::index || (piece.after && has_piece(name, true))) return;
    Column& column = on_target_.columns[*found];
    if (!piece.after && has_piece(name, false)) {
      if (piece.kind() != Kind::column) return;
      if (options_.keeps_data) change_of(column, piece.place).never_null = false;
      if (!options_.keeps_data) {
        steps_.push_back(
            {piece.place, Role::drop, heading_ + "DROP COLUMN " + quote_name(column.name), true});
      }
    } else if (piece.kind() == Kind::column && piece.changes("type")) {
      const bool in_key = std::ranges::count(on_target_.key, *found) > 0;
      retype(column, sql_.declare(*piece.after, {in_key ? std::ssize(on_target_.key) : 0}), piece.place);
    } else if (piece.kind() == Kind::not_null && piece.action() != "alter") {
      change_of(column, piece.place).never_null = piece.after.has_value();
    } else if (piece.kind() == Kind::default_value &&
               (piece.action() != "alter" || piece.before->facts != piece.after->facts)) {
      change_of(column, piece.place).default_value =
          sql_.default_of(piece.after ? &*piece.after : nullptr, column);
    }
  }

  void rename_columns() {
    std::vector<std::string> first;
    std::vector<std::string> then;
    std::vector<std::pair<size_t, std::string>> renamed;
    for (auto [name, from] : old_names_) {
      if (const auto found = find_like_column(on_target_, from)) renamed.emplace_back(*found, name);
      if (old_names_.contains(from)) {
        const std::string interim = fmt::format("_tandem_{}", first.size());
        first.push_back(fmt::format("{}RENAME COLUMN {} TO {}", heading_,
                                    quote_name(std::exchange(from, interim)), interim));
      }
      then.push_back(fmt::format("{}RENAME COLUMN {} TO {}", heading_, quote_name(from), quote_name(name)));
    }
    for (const auto& [place, name] : renamed) on_target_.columns[place].name = name;
    if (then.empty()) return;
    std::ranges::move(then, std::back_inserter(first));
    const auto renames = [](const Piece& piece) {
      return piece.kind() == Kind::column && piece.before && piece.after;
    };
    steps_.push_back({std::ranges::find_if(pieces_, renames)->place, Role::rename, join(first, ";\n"), false,
                      fmt::format("SELECT t.{} FROM {} t LIMIT 0", quote_name(old_names_.begin()->first),
                                  crossing_.sql_name_of(table_))});
  }

  // The column's default is the value that the source gave its existing rows, so the target's get the same.
  void add_column(const Piece& piece) {
    const Definition& object = *piece.after;
    const Column column =
        on_target_.columns.emplace_back(sql_.declare(object, {parts_.key_parts(object.part)}));
    const std::string first_value =
        object.has("first_value") ? sql_.constant(object.fact("first_value"), column) : "";
    const bool never_null = !first_value.empty() && parts_.find(Kind::not_null, object.part) != nullptr;
    steps_.push_back(
        {.alteration = piece.place,
         .role = Role::create,
         .statements =
             fmt::format("{}ADD COLUMN {} {}{}{}", heading_, quote_name(column.name), column.native_type,
                         never_null ? " NOT NULL" : "", first_value.empty() ? "" : " DEFAULT " + first_value),
         .outdates_rows = object.has("first_unknown") || (object.has("first_value") && first_value.empty())});
  }

  const Crossing& crossing_;
  PortableSql sql_;
  Target& target_;
  TableName table_;
  std::string heading_;
  const std::vector<Piece>& pieces_;
  const DdlOptions& options_;
  std::vector<DdlStep>& steps_;
  PortableParts parts_;
  TableSchema on_target_;
  // The old names of renamed columns, by their new names.
  std::map<std::string, std::string> old_names_;
  // By a column's name on the target, with the place of the first alteration that asks for it.
  std::map<std::string, std::pair<size_t, ColumnChange>> changes_;
};

// A table whose old name another table takes goes through a temporary name.
void plan_renaming(const Crossing& crossing, const std::vector<Piece>& tables, std::vector<DdlStep>& steps) {
  std::vector<DdlStep> then;
  for (const Piece& table : tables) {
    TableName from = table.before->table;
    const auto rename = [&](const TableName& to) {
      return fmt::format("ALTER TABLE {} RENAME TO {}", crossing.sql_name_of(from),
                         quote_name(crossing.name_of(to).name));
    };
    if (std::ranges::any_of(tables, [&](const Piece& other) { return other.after->table == from; })) {
      const TableName interim{from.schema, fmt::format("_tandem_renamed_{}", table.place)};
      steps.push_back({table.place, Role::rename, rename(interim)});
      from = interim;
    }
    then.push_back({table.place, Role::rename, rename(table.after->table), false,
                    fmt::format("SELECT 1 FROM {} LIMIT 0", crossing.sql_name_of(table.after->table))});
  }
  std::ranges::move(then, std::back_inserter(steps));
}

// A label of an enum was renamed, or a composite type has other parts.
bool respells_values(const Alteration& alteration) {
  if (alteration.kind() != ObjectKind::type || !alteration.before || !alteration.after) return false;
  const auto is_renamed = [&](const auto& label) { return alteration.changes("label." + label.first); };
  return std::ranges::any_of(alteration.before->facts_under("label."), is_renamed) ||
         alteration.before->facts_under("type.").size() != alteration.after->facts_under("type.").size();
}

}  // namespace

std::vector<DdlStep> plan_portably(const Crossing& crossing, Target& target,
                                   const std::vector<Alteration>& alterations, const DdlOptions& options) {
  std::vector<Piece> pieces;
  for (size_t at = 0; at < alterations.size(); ++at) {
    if (respells_values(alterations[at])) {
      throw Error(
          ErrorKind::rejected,
          fmt::format("the change to {} alters how its values are written, and the target has them as text",
                      alterations[at].latest().describe()),
          "go on with `tandem resume APPLY --ddl ignore`, and `tandem recopy` the tables that use the type");
    }
    std::ranges::move(pieces_of(crossing.from, alterations[at], at), std::back_inserter(pieces));
  }
  std::vector<Piece> renamed;
  std::ranges::copy_if(pieces, std::back_inserter(renamed), [](const Piece& piece) {
    return piece.kind() == Kind::table && piece.earliest().table != piece.latest().table;
  });
  std::set<TableName> created;
  for (const Piece& piece : pieces) {
    if (piece.kind() == Kind::table && !piece.before) created.insert(piece.latest().table);
  }
  // By whether the table is new, and by its old name.
  std::map<std::pair<bool, TableName>, std::vector<Piece>> by_table;
  for (Piece& piece : pieces) {
    const TableName name = piece.earliest().table;
    const auto moved =
        piece.before
            ? renamed.end()
            : std::ranges::find(renamed, name, [](const Piece& table) { return table.latest().table; });
    by_table[{!piece.before && created.contains(name), moved == renamed.end() ? name : moved->before->table}]
        .push_back(std::move(piece));
  }

  std::vector<DdlStep> steps;
  std::vector<DdlStep> creations;
  for (const auto& [key, own] : by_table) {
    const auto whole = std::ranges::find(own, Kind::table, &Piece::kind);
    if (key.first) {
      TablePlanner(crossing, target, key.second, own, options, creations).plan_creation(whole->place);
    } else if (whole == own.end() || whole->after) {
      TablePlanner(crossing, target, key.second, own, options, steps).plan_alteration();
    } else if (!options.keeps_data) {
      steps.push_back({whole->place, Role::drop, "DROP TABLE IF EXISTS " + crossing.sql_name_of(key.second)});
    }
  }
  plan_renaming(crossing, renamed, steps);
  std::ranges::move(creations, std::back_inserter(steps));
  return steps;
}

}  // namespace tandem
