#include "db/postgres.h"

#include "input/database/postgres_types.h"

namespace calve::input {
namespace {

// Runs a query through a binary COPY, which sends each row as a message of its own.
DriverRows Copy(db::Postgres& server, const std::string& query, const SourceColumns& columns,
                bool read_only) {
  if (read_only) server.Run("BEGIN READ ONLY");
  server.StartCopy(Format("COPY ({}) TO STDOUT (FORMAT binary)", query));
  return ReadRows(columns, [&server, read_only, is_first = true](BatchBuilder& out) mutable {
    ByteReader in(server.NextCopyRow());
    if (in.rest().empty()) {
      if (read_only) server.Run("COMMIT");
      return false;
    }
    if (std::exchange(is_first, false)) {
      in.Take(15);  // The signature and flags.
      in.Take(SwapBytes(in.Fixed<uint32_t>()));
    }
    const auto count = SwapBytes(in.Fixed<int16_t>());
    if (count < 0) return true;  // The trailer. The statement may still fail after it.
    if (std::cmp_not_equal(count, out.width()))
      Fail(kUnavailable, "the columns changed as the query began");
    for (size_t i = 0; i < out.width(); ++i) out.Add(i, TakePostgresValue(in));
    return true;
  });
}

DriverRows AsText(const std::shared_ptr<PGresult>& result) {
  SourceColumns columns;
  for (int i = 0; i < PQnfields(result.get()); ++i)
    columns.push_back(
        {.field = {.name = PQfname(result.get(), i), .type = Primitive(TypeId::kString)}});
  return ReadRows(columns, [result, row = -1](BatchBuilder& out) mutable {
    if (++row == PQntuples(result.get())) return false;
    for (int i = 0; i < PQnfields(result.get()); ++i) {
      const std::string_view text = PQgetvalue(result.get(), row, i);
      out.Add(i, PQgetisnull(result.get(), row, i) != 0 ? std::nullopt : std::optional(text));
    }
    return true;
  });
}

DriverRows Run(db::Postgres& server, const SourceRequest& request) {
  const std::string& statement = request.statement;
  const std::shared_ptr<PGresult> shape = server.Describe(statement);
  const int width = PQnfields(shape.get());
  if (width == 0 && request.is_export) return AsText(shape);
  // COPY takes no SHOW, EXPLAIN and the like.
  const bool writes = StartsWithAny(statement, {"insert", "update", "delete", "merge"});
  if (width == 0 || !(writes || IsSelect(statement))) return AsText(server.Run(statement));

  SourceColumns columns;
  for (int i = 0; i < width; ++i)
    columns.push_back(PlanPostgresColumn(server, *shape, i, request.is_export));
  // The server would commit a DELETE … RETURNING though its rows never reached the table.
  const bool read_only = request.is_export && !server.InTransaction();
  if (!NeedsRecast(columns)) return Copy(server, statement, columns, read_only);
  const std::string query =
      writes ? Format("WITH written AS ({}) {}", statement, Recast("TABLE written", columns))
             : Recast(statement, columns);
  return Copy(server, query, columns, read_only);
}

}  // namespace

Driver ConnectPostgres(const std::string& uri, db::Seconds timeout) {
  const auto server = std::make_shared<db::Postgres>(uri, timeout);
  return [server](const SourceRequest& request) { return Run(*server, request); };
}

}  // namespace calve::input
