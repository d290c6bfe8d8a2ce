#pragma once

#include "connector/change_probe.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// PostgreSQL's own logical replication, as a Scout tells of it.
std::map<std::string, bool> list_subscriptions(Connection& connection);
std::map<std::string, Position> list_subscribers(Connection& connection);
std::map<TableName, std::vector<std::string>> list_publications_of(
    Connection& connection, const std::map<std::string, Position>& subscribers);
std::map<TableName, Subscribed> list_published(
    Connection& connection, const std::map<TableName, std::vector<std::string>>& publications);

}  // namespace tandem::postgres
