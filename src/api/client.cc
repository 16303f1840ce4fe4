#include "calve/client.h"

#include "api/c_stream.h"
#include "api/requests.h"

namespace calve {

struct Client::State {
  catalog::CatalogChoice choice;
  std::shared_ptr<Catalog> catalog = choice.Open();
};

Client::Client(const std::string& catalog, const std::map<std::string, std::string>& properties)
    : state_(std::make_shared<State>(catalog::CatalogChoice{
          catalog, {properties.begin(), properties.end()}, storage::SystemEnvironment()})) {}

Rows Client::Sql(std::string_view script, const std::string& source) const {
  const RowStream rows = api::LastRowsOf(
      script, {.source = source, .catalog = state_->choice, .open_catalog = state_->catalog});
  // So that a query which fails midway throws here.
  columns::SavedBatches saved(INT64_MAX);
  saved.AddAll(rows.next);
  return api::ToCStream({rows.schema, saved.Read()});
}

Appended Client::Append(const std::string& table, std::string_view json,
                        const AppendSettings& settings) const {
  const input::AppendResult result =
      api::AppendText(*state_->catalog, TableName::Parse(table), json, settings);
  const std::optional<table::CommitResult>& commit = result.commit;
  if (!commit) return {};
  return {.snapshot = commit->snapshot ? std::optional(commit->snapshot->id) : std::nullopt,
          .rows_written = commit->rows,
          .already_committed = commit->already_committed,
          .parse_failures = result.parse_failures,
          .ignored_fields = result.ignored_fields};
}

Rows Client::Scan(const std::string& table, const ScanSettings& settings) const {
  const table::Scan scan(state_->catalog->LoadTable(TableName::Parse(table)),
                         api::OptionsOf(settings));
  return api::ToCStream(scan.Read());
}

}  // namespace calve
