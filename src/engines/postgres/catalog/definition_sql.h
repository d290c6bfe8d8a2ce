#pragma once

#include <string>
#include <string_view>
#include <vector>

// The SQL that describes a database's objects. Each query gives the `id`, `object`, `owner` and `body` of
// what belongs to the oids in the array `_owners`.
//
// Some facts of a body are pieces of SQL, so that most attributes need no code on the target:
//   set.KEY     a clause for ALTER that gives the object an attribute, and unset.KEY one that takes it away
//   alter.KEY   the same for an attribute that the object's `definition` has too
//   grant.WHO   privileges. WHO is a role, and may go on with WITH GRANT OPTION and GRANTED BY
namespace tandem::postgres {

struct DefinitionQuery {
  // An SQL condition.
  std::string has_work() const {
    return "EXISTS (SELECT FROM " + guard + " guard WHERE oid = ANY (_owners))";
  }

  // A table with an `oid` column. The query finds nothing unless one of its rows is an owner. Skipping it
  // then saves the time to plan it, which the application's DDL would pay.
  std::string guard;
  std::string text;
  // A WITH clause that goes before the text. Queries that have the same one can share it.
  std::string with;
};

// `identities` is a table like tandem.replica_identities.
std::vector<DefinitionQuery> relation_queries(std::string_view identities);
std::vector<DefinitionQuery> object_queries();

// The rest gives SQL expressions.

// A condition: it is in a user's schema `n`, and no extension has made it.
std::string is_users(std::string_view catalog, std::string_view oid);
std::string is_not_in_extension(std::string_view catalog, std::string_view oid);
std::string comment_on(std::string_view catalog, std::string_view oid, std::string_view column = "0");
// Facts from a query with a key and a value in each row.
std::string facts_from(std::string_view query);
// Its comment and security labels.
std::string annotation_facts(std::string_view catalog, std::string_view oid);
// What `owner` lacks of `initial`, and what all others hold.
std::string grant_facts(std::string_view owner, std::string_view acl, std::string_view initial);
// The WHO of a fact, from a row of aclexplode().
std::string grantee_of(std::string_view owner);
// Name, owner, annotations and grants of `row`, whose columns begin with `prefix`. `n` is its schema.
// `acl_kind` is as acldefault() takes it, and empty for what has no grants.
std::string heading(std::string_view catalog, std::string_view row, std::string_view prefix,
                    std::string_view acl_kind = "");
// ALWAYS or REPLICA, for a trigger or rule in that state. A target gets that only at the cutover.
std::string firing_fact(std::string_view state);
// From an array such as reloptions, with each key after `prefix`.
std::string option_facts(std::string_view prefix, std::string_view options);

}  // namespace tandem::postgres
