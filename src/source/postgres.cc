#include "base/postgres.h"

#include <algorithm>

#include "source/batch_builder.h"
#include "source/drivers.h"
#include "source/postgres_types.h"
#include "source/recast.h"

namespace calve {
namespace {

// Reads the rows of a binary COPY. The server sends each as a message of its own.
class CopyReader {
 public:
  CopyReader(Postgres& server, std::vector<PostgresColumn> columns, BatchBuilder builder)
      : server_(server), columns_(std::move(columns)), builder_(std::move(builder)) {}

  std::optional<Batch> operator()() {
    while (!has_ended_ && !builder_.IsFull()) {
      const std::string_view row = server_.NextCopyRow();
      has_ended_ = row.empty();
      if (!has_ended_) Add(ByteReader(row));
    }
    return builder_.Finish();
  }

 private:
  void Add(ByteReader in) {
    builder_.Count(std::ssize(in.rest()));
    if (std::exchange(is_first_, false)) {
      in.Take(15);  // The signature and flags.
      in.Take(SwapBytes(in.Fixed<uint32_t>()));
    }
    const auto count = SwapBytes(in.Fixed<int16_t>());
    if (count < 0) return;  // The trailer.
    if (count != std::ssize(columns_)) Fail(kUnavailable, "the columns changed as the query began");
    for (size_t i = 0; i < columns_.size(); ++i)
      DecodeValue(in, columns_[i].decode, columns_[i], builder_[i]);
  }

  Postgres& server_;
  std::vector<PostgresColumn> columns_;
  BatchBuilder builder_;
  bool is_first_ = true;
  bool has_ended_ = false;
};

RowStream AsText(const PGresult* result) {
  Fields columns;
  for (int i = 0; i < PQnfields(result); ++i)
    columns.push_back({.name = PQfname(result, i), .type = Primitive(TypeId::kString)});
  BatchBuilder builder(columns);
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int i = 0; i < PQnfields(result); ++i) {
      if (PQgetisnull(result, row, i) != 0) {
        builder[i].AddNull();
      } else {
        builder[i].AddBytes(PQgetvalue(result, row, i));
      }
    }
  }
  return {.schema = builder.schema(), .next = [builder]() mutable { return builder.Finish(); }};
}

class PostgresDriver : public Driver {
 public:
  PostgresDriver(const std::string& uri, Seconds timeout) : server_(uri, timeout) {}

  LooseRows Run(const Request& request) override {
    const std::string& statement = request.statement;
    const Postgres::Result shape = server_.Describe(statement);
    const bool has_rows = PQnfields(shape.get()) > 0;
    if (!has_rows && request.is_export) return {.rows = AsText(shape.get())};
    // COPY takes no SHOW, EXPLAIN and the like.
    const bool writes = StartsWithAny(statement, {"insert", "update", "delete", "merge"});
    if (!has_rows || !(writes || IsSelect(statement)))
      return {.rows = AsText(server_.Run(statement).get())};

    LooseRows result;
    std::vector<PostgresColumn> columns;
    Fields fields;
    Strings expressions;
    for (int i = 0; i < PQnfields(shape.get()); ++i) {
      const PostgresColumn& column = columns.emplace_back(PlanColumn(
          server_, PQfname(shape.get(), i), PQftype(shape.get(), i), PQfmod(shape.get(), i)));
      if (request.is_export && !column.alien_type.empty()) {
        Fail(kInvalid,
             "column '{}' has the type {}, which Iceberg does not have; cast it, for example to "
             "VARCHAR",
             column.field.name, column.alien_type);
      }
      if (column.is_loose) result.choices[i] = {kFittingDecimal};
      fields.push_back(column.field);
      expressions.push_back(column.expression);
    }
    std::string query = statement;
    if (std::ranges::count(expressions, "{}") < std::ssize(expressions)) {
      query = writes
                  ? Format("WITH written AS ({}) {}", query, Recast("TABLE written", expressions))
                  : Recast(query, expressions);
    }
    server_.StartCopy(Format("COPY ({}) TO STDOUT (FORMAT binary)", query));
    const BatchBuilder builder(fields);
    result.rows = {.schema = builder.schema(),
                   .next = CopyReader(server_, std::move(columns), builder)};
    return result;
  }

 private:
  Postgres server_;
};

}  // namespace

std::unique_ptr<Driver> ConnectPostgres(const std::string& uri, Seconds timeout) {
  return std::make_unique<PostgresDriver>(uri, timeout);
}

}  // namespace calve
