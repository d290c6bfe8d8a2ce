#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engines/postgres/catalog/catalog.h"
#include "model/change.h"

namespace tandem::postgres {

// What the decoder must ask the source's catalog.
struct CatalogLookup {
  std::function<TableFacts(uint32_t table_oid)> table_facts;
  std::function<Column(uint32_t type_oid, int32_t modifier)> describe_type;
  // The capture's name in the database, as object_name() gives it.
  std::string capture;
};

// `connection` must outlive it.
CatalogLookup catalog_lookup_on(Connection& connection, const std::string& capture_id);

// Turns the pgoutput messages inside a transaction into changes, and remembers the tables described.
class RowDecoder {
 public:
  explicit RowDecoder(CatalogLookup catalog) : catalog_(std::move(catalog)) {}

  void decode(std::string_view message, const std::function<void(const Change&)>& take);
  const CatalogLookup& catalog() const { return catalog_; }
  // Frees the buffers, if large values have made them grow.
  void release_memory();

 private:
  struct Relation {
    std::string description;
    SharedSchema schema;
    // For each column in the log: false for a generated one, which the schema leaves out.
    std::vector<bool> kept;
    // A publication of all tables has some that are not replicated.
    bool is_left_out = false;
  };

  struct Image {
    std::vector<Value> values;
    std::vector<std::string> storage;
  };

  void learn_relation(ByteReader& in);
  const Relation& relation(ByteReader& in) const;
  static Row read_tuple(ByteReader& in, const Relation& relation, bool key_only, Image& image);

  CatalogLookup catalog_;
  std::unordered_map<uint32_t, Relation> relations_;
  Image before_;
  Image after_;
  bool has_seen_large_message_ = false;
};

}  // namespace tandem::postgres
