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
  // An SQL condition: the query may find something.
  std::string has_work() const {
    return "EXISTS (SELECT FROM " + guard + " guard WHERE oid = ANY (_owners))";
  }

  // A table with an `oid` column. The query can find something only if one of those oids is in `_owners`.
  // Otherwise it is skipped, to save planning time inside the application's DDL statement.
  std::string guard;
  std::string text;
  // A WITH clause that goes before `text`. Queries with the same clause can be merged.
  std::string with;
};

// `identities` is a table like tandem.replica_identities.
std::vector<DefinitionQuery> relation_queries(std::string_view identities);
std::vector<DefinitionQuery> object_queries();

// The functions below return SQL expressions.

// A condition: the object is in a user's schema `n`, and belongs to no extension.
std::string is_users(std::string_view catalog, std::string_view oid);
std::string is_not_in_extension(std::string_view catalog, std::string_view oid);
std::string comment_on(std::string_view catalog, std::string_view oid, std::string_view column = "0");
// Facts from a query with a key and a value in each row.
std::string facts_from(std::string_view query);
// The object's comment and security labels.
std::string annotation_facts(std::string_view catalog, std::string_view oid);
// The privileges in `acl`, and as `owner_lacks` those of the default ACL `initial` that `owner` has lost.
std::string grant_facts(std::string_view owner, std::string_view acl, std::string_view initial);
// The WHO of a fact, from a row of aclexplode().
std::string grantee_of(std::string_view owner);
// Name, owner, annotations and grants of `row`, whose columns begin with `prefix`. `n` is its schema.
// `acl_kind` is as acldefault() takes it, and empty for what has no grants.
std::string heading(std::string_view catalog, std::string_view row, std::string_view prefix,
                    std::string_view acl_kind = "");
// ALWAYS or REPLICA, for a trigger or rule that is enabled that way. A target gets it only at the cutover.
std::string firing_fact(std::string_view state);
// From an array such as reloptions, with each key after `prefix`.
std::string option_facts(std::string_view prefix, std::string_view options);

}  // namespace tandem::postgres
