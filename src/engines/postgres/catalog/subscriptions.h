#pragma once

#include "connector/change_probe.h"
#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// Reads the state of PostgreSQL's own logical replication. Each is as in ChangeProbe.
std::map<std::string, bool> list_subscriptions(Connection& connection);
std::map<std::string, Position> list_subscribers(Connection& connection);
std::map<TableName, std::vector<std::string>> list_publications_of(
    Connection& connection, const std::map<std::string, Position>& subscribers);
std::map<TableName, Subscribed> list_published(
    Connection& connection, const std::map<TableName, std::vector<std::string>>& publications);

}  // namespace tandem::postgres
