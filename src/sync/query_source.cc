#include <algorithm>
#include <filesystem>

#include "base/failure.h"
#include "base/time/calendar.h"
#include "columns/column.h"
#include "sql/engine.h"
#include "sync/dialects.h"
#include "sync/postgres/forms.h"
#include "sync/postgres/tables.h"

// The sources that are read through a single connection, in whatever SQL the database speaks.
namespace calve::sync {
namespace {

using Rows = std::vector<Strings>;

// One connection to anything that `calve sql --source` takes.
class Connection {
 public:
  explicit Connection(const SyncOptions& options) {
    const catalog::CatalogChoice& choice = options.catalog;
    run_ = input::OpenSource(options.source, choice.properties, choice.environment.runtime);
    if (run_) return;
    engine_ = sql::OpenEngine({.database_file = options.source,
                               .choice = choice,
                               .catalog = [&choice] { return choice.Open(); },
                               .transaction = unused_});
    run_ = [this](const input::SourceRequest& request) {
      if (untune_) untune_();
      untune_ = engine_->TuneForExport(request.statement);
      return engine_->Export(request.statement, {});
    };
  }

  RowStream Read(const std::string& query, const Fields& types = {}) const {
    return run_({.statement = query, .table_columns = types});
  }

  // Returns the rows as text, which is empty for null.
  Rows Ask(const std::string& statement) const {
    const TypedRows result = columns::WithTypes(Read(statement));
    Rows rows;
    while (const std::optional<Batch> batch = result.next()) {
      for (int64_t row = 0; row < batch->rows; ++row) {
        Strings& texts = rows.emplace_back();
        for (size_t c = 0; c < result.columns.size(); ++c) {
          const Value value = columns::ValueAt(*batch->columns[c], row);
          texts.push_back(IsNull(value) ? "" : ToText(value, result.columns[c].type));
        }
      }
    }
    return rows;
  }

  bool Takes(const std::string& statement) const {
    const std::optional<Error> failure = FailureOf([&] { Ask(statement); });
    if (failure && failure->retryable()) throw Error(*failure);
    return !failure;
  }

 private:
  sql::CatalogTransaction unused_;
  std::unique_ptr<sql::Engine> engine_;
  std::function<void()> untune_;
  input::Source run_;
};

// A time becomes the day before. Every database takes a date as text, and SQLite, which compares
// text, then misses no row whatever its spelling and offset.
std::string LiteralAtOrBelow(const Value& value, const Type& type) {
  if (type.IsNumber()) return ToText(value, type);
  const int64_t per_day = type.id == TypeId::kDate ? 1 : kSecondsPerDay * type.TicksPerSecond();
  return Quote(FormatDate(FloorDivide(std::get<int64_t>(value), per_day) - (per_day > 1 ? 1 : 0)),
               '\'');
}

class QuerySource : public Source {
 public:
  QuerySource(std::unique_ptr<Connection> connection, const Dialect& dialect,
              const SyncOptions& options)
      : connection_(std::move(connection)), dialect_(dialect), schema_(options.schema) {
    if (schema_.empty() && dialect.default_schema != nullptr)
      schema_ = connection_->Ask(dialect.default_schema).at(0).at(0);
    if (schema_.empty()) Fail(kUsage, "the source has no default schema; give --schema");
    for (const std::string& setting : dialect.settings) connection_->Takes(setting);
    if (dialect.begin != nullptr && !connection_->Takes(dialect.begin))
      options.log("this database gives no snapshot, so each table is read as of its own moment");
    origin_ = schema_ + ".";
    // A driver's options hold no name that lasts, and perhaps a secret.
    if (options.source.starts_with("odbc:") || options.source.starts_with("adbc:")) return;
    constexpr std::string_view kScheme = "sqlite:///";
    const std::filesystem::path file = std::filesystem::absolute(
        options.source.substr(options.source.starts_with(kScheme) ? kScheme.size() : 0));
    origin_ = Format("{}.{}", file.filename().string(), origin_);
    server_ = {DigestOf(std::filesystem::canonical(file.parent_path()).string())};
  }

  std::string origin() const override { return origin_; }

  std::vector<SourceTable> Tables() override {
    const std::string schema = Quote(schema_, '\'');
    std::vector<SourceTable> tables;
    for (const Strings& row :
         connection_->Ask(FormatArguments(dialect_.columns, std::make_format_args(schema)))) {
      if (tables.empty() || tables.back().name != row[0])
        tables.push_back(
            {.name = row[0], .origin = origin_ + row[0], .server = server_, .comment = row[1]});
      SourceTable& table = tables.back();
      table.columns.push_back({row[2], row[3], row[4] != "YES", row[5]});
      const size_t place = ParseNumber<size_t>(row[6]).value_or(0);
      table.key.resize(std::max(table.key.size(), place));
      if (place > 0) table.key[place - 1] = row[2];
    }
    for (SourceTable& table : tables) RequireKey(table);
    return tables;
  }

  RowStream Read(const SourceTable& table, const Selection& selection) override {
    Strings list;
    for (const SourceColumn& column : selection.columns) {
      const std::string name = Quote(column.name, '"');
      list.push_back(NeedsText(table, column, selection.format_version)
                         ? Format("CAST({0} AS {1}) AS {0}", name, dialect_.text_type)
                         : name);
    }
    std::string query = Format("SELECT {} FROM {}", Join(list, ", "), NameOf(table));
    if (const std::optional<Field>& cursor = selection.cursor) {
      query += Format(" WHERE {0} >= {1} OR {0} IS NULL", Quote(cursor->name, '"'),
                      LiteralAtOrBelow(selection.lowest, cursor->type));
    }
    if (!selection.wants_rows && !dialect_.values_decide_types) query += " WHERE 1 = 0";
    return connection_->Read(query, selection.types);
  }

 private:
  std::string NameOf(const SourceTable& table) const {
    return Format("{}.{}", Quote(schema_, '"'), Quote(table.name, '"'));
  }

  bool HasRow(const SourceTable& table, const std::string& condition) const {
    return !connection_->Ask(Format("SELECT 1 FROM {} WHERE {} LIMIT 1", NameOf(table), condition))
                .empty();
  }

  // SQLite lets a primary key hold null. Such a key identifies no row.
  void RequireKey(SourceTable& table) const {
    for (SourceColumn& column : table.columns) {
      if (column.required || std::ranges::count(table.key, column.name) == 0) continue;
      column.required = !HasRow(table, Quote(column.name, '"') + " IS NULL");
      if (!column.required) table.key.clear();
    }
  }

  bool NeedsText(const SourceTable& table, const SourceColumn& column, int format_version) const {
    const std::string unfit =
        dialect_.unfit != nullptr ? dialect_.unfit(column.type, format_version) : "";
    if (unfit.empty() || unfit == kAlwaysUnfit) return !unfit.empty();
    const std::string name = Quote(column.name, '"');
    return HasRow(table, FormatArguments(unfit, std::make_format_args(name)));
  }

  std::unique_ptr<Connection> connection_;
  const Dialect& dialect_;
  std::string schema_;
  std::string origin_;
  Strings server_;
};

// PostgreSQL through ODBC or ADBC. All values are fetched as text, so that no driver changes one.
class PostgresByDriver : public Source {
 public:
  PostgresByDriver(std::unique_ptr<Connection> connection, const SyncOptions& options)
      : connection_(std::move(connection)), schema_(ask_, options.schema) {
    ask_(postgres::kBegin);
    ask_(postgres::SettingsQuery(true));
    ask_("SAVEPOINT calve");
  }

  std::string origin() const override { return schema_.origin; }
  std::vector<SourceTable> Tables() override { return schema_.Tables(ask_); }

  RowStream Read(const SourceTable& table, const Selection& selection) override {
    // This frees the last table's lock, and recovers from its failure.
    ask_("ROLLBACK TO calve");
    input::SourceColumns fetched;
    for (const SourceColumn& column : selection.columns)
      fetched.push_back(postgres::TextColumn(column, selection.forms));
    const BatchStream next =
        connection_->Read(schema_.Select(ask_, table, selection, fetched)).next;
    const auto parse = [next](input::BatchBuilder& out) {
      const std::optional<Batch> batch = next();
      for (size_t c = 0; batch && batch->rows > 0 && c < out.width(); ++c) {
        const arrow::ArrayData& column = *batch->columns[c];
        const columns::ByteStrings texts(column);
        for (int64_t row = 0; row < batch->rows; ++row)
          out.Add(c, columns::IsValid(column, row) ? std::optional(texts[row]) : std::nullopt);
      }
      return batch.has_value();
    };
    return input::ReadRows(fetched, parse).rows;
  }

  bool TakeNextForm(const SourceColumn& column, Forms& forms) const override {
    return postgres::TakeNextForm(column, forms);
  }

 private:
  std::unique_ptr<Connection> connection_;
  const postgres::Ask ask_ = [this](const std::string& statement) {
    Strings texts;
    for (Strings& row : connection_->Ask(statement)) texts.push_back(std::move(row.at(0)));
    return texts;
  };
  postgres::SourceSchema schema_;
};

}  // namespace

std::unique_ptr<Source> OpenQuerySource(const SyncOptions& options) {
  auto connection = std::make_unique<Connection>(options);
  const Dialect& dialect = *std::ranges::find_if(Dialects(), [&](const Dialect& each) {
    return each.probe == nullptr || connection->Takes(each.probe);
  });
  if (dialect.probe == nullptr &&
      connection->Takes("SELECT count(*) FROM pg_catalog.pg_publication"))
    return std::make_unique<PostgresByDriver>(std::move(connection), options);
  return std::make_unique<QuerySource>(std::move(connection), dialect, options);
}

}  // namespace calve::sync
