#include "input/database/driver.h"

#include <algorithm>

#include "base/tokens.h"
#include "columns/arrow_types.h"

namespace calve::input {

Driver WithReadOnlyExports(Driver driver, std::function<void(bool)> set_read_only) {
  return [driver = std::move(driver), set_read_only = std::move(set_read_only),
          is_read_only = false, in_transaction = false](const SourceRequest& request) mutable {
    // Only now is the last export's stream sure to have ended.
    if (std::exchange(is_read_only, false)) set_read_only(false);
    if (StartsWithAny(request.statement, {"begin", "start"})) in_transaction = true;
    if (StartsWithAny(request.statement, {"commit", "end", "rollback", "abort"}))
      in_transaction = false;
    is_read_only = request.is_export && !in_transaction;
    if (is_read_only) set_read_only(true);
    return driver(request);
  };
}

std::function<void(bool)> ReadOnlyByStatements(Driver driver, bool is_sqlite) {
  return [driver = std::move(driver), is_sqlite](bool on) {
    // PostgreSQL gets a transaction, as a session setting would outlive calve behind a pooler.
    const std::string statement = is_sqlite ? Format("PRAGMA query_only = {}", on)
                                  : on      ? "BEGIN READ ONLY"
                                            : "COMMIT";
    driver({.statement = statement});
  };
}

void DecodeBytes(std::string_view value, const Field&, columns::ColumnBuilder& out) {
  out.AddBytes(value);
}

SourceColumn TypedColumn(Type type, ValueDecoder decode, std::string expression) {
  return {{.type = std::move(type)}, std::move(decode), std::move(expression)};
}

SourceColumn NumeralColumn(ValueDecoder decode, std::string expression) {
  const Field untyped{.type = Primitive(TypeId::kBinary)};
  return {untyped, std::move(decode), std::move(expression), {kFittingDecimal}};
}

bool StartsWithAny(std::string_view statement, std::initializer_list<std::string_view> keywords) {
  const Token first = Tokenize(statement)[0];
  return std::ranges::any_of(keywords, [&](std::string_view keyword) { return first.Is(keyword); });
}

bool IsSelect(std::string_view statement) {
  return StartsWithAny(statement, {"select", "with", "values", "table", "("});
}

bool NeedsRecast(const SourceColumns& columns) {
  return std::ranges::count(columns, "{}", &SourceColumn::expression) < std::ssize(columns);
}

std::string Recast(const std::string& query, const SourceColumns& columns) {
  Strings names;
  Strings selected;
  for (const SourceColumn& column : columns) {
    const std::string& name = names.emplace_back(Format("c{}", names.size() + 1));
    selected.push_back(FormatArguments(column.expression, std::make_format_args(name)));
  }
  return Format("SELECT {} FROM ({}) AS q ({})", Join(selected, ", "), query, Join(names, ", "));
}

DriverRows ReadRows(const SourceColumns& columns, std::function<bool(BatchBuilder&)> add_rows) {
  constexpr int64_t kBatchBytes = 2 * kMiB;
  DriverRows result;
  Fields fields;
  BatchBuilder out{columns};
  for (int i = 0; i < std::ssize(columns); ++i) {
    fields.push_back(columns[i].field);
    out.builders.emplace_back(columns[i].field);
    if (!columns[i].choices.empty()) result.choices[i] = columns[i].choices;
  }
  result.rows.schema = columns::ToArrowSchema(fields);
  result.rows.next = [add_rows = std::move(add_rows), out = std::move(out),
                      has_more = !columns.empty()]() mutable -> std::optional<Batch> {
    while (has_more && out.bytes < kBatchBytes) has_more = add_rows(out);
    if (std::exchange(out.bytes, 0) == 0) return std::nullopt;
    Batch batch{.rows = out.builders[0].size()};
    for (columns::ColumnBuilder& builder : out.builders) batch.columns.push_back(builder.Finish());
    return batch;
  };
  return result;
}

BatchStream InterruptibleStream(BatchStream stream, std::function<bool()> cancel) {
  return [shared = std::make_shared<BatchStream>(std::move(stream)), cancel = std::move(cancel)] {
    return db::Interruptibly([shared] { return (*shared)(); }, cancel);
  };
}

}  // namespace calve::input
