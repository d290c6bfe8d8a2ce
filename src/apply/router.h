#pragma once

#include <list>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "apply/copy_filter.h"
#include "apply/table_batch.h"
#include "connector/target.h"

namespace tandem {

// A table that an apply writes.
struct Destination {
  TableCopy copy;
  // The table itself, or its staging table.
  TableName table;
  // It is being copied again, or is no longer captured. It follows the source for as long as it can,
  // but a change that it refuses does not stop the apply.
  bool expendable = false;
};

// Leads each change to the table writer for its schema.
class Router {
 public:
  struct Outlet {
    // As CopyFilter::pass().
    std::optional<Change> pass(const TransactionHeader& transaction, const Change& change);

    CopyFilter filter;
    TableName table;
    bool expendable = false;
    bool abandoned = false;
    // A table's changes under two schemas must not be batched side by side.
    const TableSchema* last_schema = nullptr;
  };

  struct Route {
    Outlet* outlet = nullptr;
    std::unique_ptr<TableWriter> writer;
    std::optional<TableBatch> batch;
  };

  // `target` must outlive the router.
  Router(Target& target, const std::vector<Destination>& destinations);

  // Null if the table's changes are not wanted. `schema` must keep its address.
  Route* route_for(const TableSchema& schema);

  // The change with the images that writers expect: an update's old key is in its before-image, and its
  // new key in its after-image. Opens the route's writer if need be. The result may view this router.
  Change complete(Route& route, Change change);

 private:
  Target& target_;
  std::list<Outlet> outlets_;
  std::unordered_map<const TableSchema*, Route> routes_;
  std::vector<Value> before_;
  std::vector<Value> after_;
};

}  // namespace tandem
