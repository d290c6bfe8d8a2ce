#pragma once

#include <memory>

#include "engines/postgres/client/connection.h"

namespace tandem::postgres {

// A connection that is reopened once it is lost, or was left in the middle of a COPY.
class Session {
 public:
  Session(DatabaseUrl url, std::stop_token stop) : url_(std::move(url)), stop_(std::move(stop)) { sql(); }

  Connection& sql() {
    if (!connection_) connection_ = connect();
    return *connection_;
  }

  std::unique_ptr<Connection> connect() const { return std::make_unique<Connection>(url_, stop_); }

  // Rolls back. Safe to call after an error, and when no transaction is open.
  void end_transaction() {
    if (!connection_ || !connection_->in_transaction()) return;
    try {
      if (PQtransactionStatus(connection_->handle()) == PQTRANS_ACTIVE) return connection_.reset();
      connection_->execute("ROLLBACK");
    } catch (const Error&) {
      connection_.reset();
    } catch (const Stopped&) {
      connection_.reset();
    }
  }

 private:
  DatabaseUrl url_;
  std::stop_token stop_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace tandem::postgres
