#pragma once

#include <future>
#include <mutex>

#include "catalog/database.h"

namespace calve {

// Two connections to a SQLite database with a write-ahead log, for many threads. Reads wait for no
// sync, and the writes that arrive during one share the next. None returns before it is durable.
class BusySqlite : public Database {
 public:
  BusySqlite(std::shared_ptr<Database> writer, std::shared_ptr<Database> reader)
      : writer_(std::move(writer)), reader_(std::move(reader)) {}

  Result Run(const std::string& statement, const Strings& parameters) override;
  bool RunAllOrNone(const std::vector<Statement>& statements) override;
  Strings ColumnsOf(const std::string& table) override { return reader_->ColumnsOf(table); }

 private:
  // One transaction, so its writes fail together.
  std::vector<Result> WriteWaiting();

  const std::shared_ptr<Database> writer_;
  const std::shared_ptr<Database> reader_;
  std::mutex writing_;
  std::mutex joining_;
  std::vector<Statement> waiting_;
  std::shared_future<std::vector<Result>> results_;
};

}  // namespace calve
