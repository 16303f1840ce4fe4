#include "server/busy_sqlite.h"

#include <utility>

#include "base/interrupt.h"

namespace calve {

Database::Result BusySqlite::Run(const std::string& statement, const Strings& parameters) {
  if (statement.starts_with("SELECT")) return reader_->Run(statement, parameters);
  std::unique_lock lock(joining_);
  const size_t place = waiting_.size();
  // Whichever of the waiting threads asks for the results first writes for all of them.
  if (place == 0) results_ = std::async(std::launch::deferred, &BusySqlite::WriteWaiting, this);
  waiting_.push_back({statement, parameters});
  const auto results = results_;
  lock.unlock();
  return results.get()[place];
}

std::vector<Database::Result> BusySqlite::WriteWaiting() {
  const std::scoped_lock lock(writing_);
  const std::vector<Statement> statements = [&] {
    const std::scoped_lock closing(joining_);
    return std::exchange(waiting_, {});
  }();
  std::vector<Result> results;
  writer_->Run("BEGIN IMMEDIATE", {});
  try {
    for (const auto& [text, parameters] : statements)
      results.push_back(writer_->Run(text, parameters));
    writer_->Run("COMMIT", {});
  } catch (...) {
    TryToCleanUp([&] { writer_->Run("ROLLBACK", {}); });
    throw;
  }
  return results;
}

bool BusySqlite::RunAllOrNone(const std::vector<Statement>& statements) {
  const std::scoped_lock lock(writing_);
  return writer_->RunAllOrNone(statements);
}

}  // namespace calve
