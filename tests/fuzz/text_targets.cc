// What users type or send.

#include <algorithm>
#include <numeric>

#include "base/json.h"
#include "columns/row_filter.h"
#include "format/commit_json.h"
#include "format/metadata_json.h"
#include "format/validity.h"
#include "input/column_list.h"
#include "input/file_table.h"
#include "input/json/append.h"
#include "lake.h"
#include "sql/statement.h"
#include "table/read/scan.h"
#include "target.h"

namespace calve::fuzz {
namespace {

std::function<Inputs()> Texts(const Strings& texts) {
  Inputs inputs;
  for (const std::string& text : texts) inputs.push_back({.parts = {text}});
  return [inputs] { return inputs; };
}

const Fields& WideFields() { return Lake::Wide().metadata->CurrentSchema().fields; }

// A scan, which prunes, must keep as many rows as the filter does when it sees them all.
void RunFilter(const std::string&, const std::string& text) {
  static const table::Scan kWhole(Lake::Wide(), {.columns = {"*", "_pos"}});
  static const Batch kRows = kWhole.Read().next().value();
  const Filter filter = expr::ParseFilter(text);
  const auto lookup = [&](int id) {
    const std::vector<int> positions = PositionsOf(kWhole.columns(), id);
    return columns::Descend(kRows.columns[positions.at(0)], std::span(positions).subspan(1));
  };
  Mask mask(kRows.rows, 1);
  columns::ApplyFilter(expr::Bind(filter, kWhole.columns(), true), lookup, mask);
  Require(table::Scan(Lake::Wide(), {.filter = filter}).Count() == std::ranges::count(mask, 1),
          "pruning changes the answer");
}

const Strings kStatements = {
    "EXPORT TO PARQUET (table = 'db.t', ifDirExists='upsert', keyColumns='id, s') AS FROM t;",
    "export to parquet (icebergCatalog 'rest', restUri='http://127.0.0.1/v1', fileSizeMB=1.5,\n"
    "  formatVersion=3, compression='gzip', writeKey='it''s', filePrefix='a') /* a /* note */ */\n"
    "OVER (PARTITION BY day(ts), bucket(4, \"id\"), truncate(2, s) ORDER BY p.x DESC NULLS FIRST)\n"
    "AS SELECT $tag$;$tag$, E'\\'', \"a;b\" FROM `t` -- the end",
    "SELECT 1; EXPORT DATABASE 'x'; EXPORT TO PARQUET (directory='d', ifDirExists='overwrite',"
    "overwriteWhere='id > 1', branch='b', rowGroupSizeMB=2) OVER (ORDER BY hours(ns)) AS (FROM t)"};

void RunStatement(const std::string&, const std::string& text) {
  for (const sql::Statement& statement : sql::ParseScript(text)) {
    if (const auto* exported = std::get_if<sql::Export>(&statement)) {
      table::Definition definition = exported->options.definition;
      definition.format_version = 3;
      table::DefineNewTable(WideFields(), definition, "");
    }
  }
}

void RunColumns(const std::string&, const std::string& text) {
  table::DefineNewTable(input::ParseColumnList(text), {.format_version = 3}, "");
}

// Into a new table, into the wide one, or into that and new columns.
void RunRows(const std::string&, const std::string& text) {
  const input::JsonInput input = input::JsonInput::FromText(text);
  const size_t way = Pick(text, 48);
  const input::JsonOptions options{.evolve = way % 3 == 2, .strict = way % 8 == 7};
  input::JsonSource source(input, options);
  if (!source.HasRows()) return;
  source.InferFromAllRows();
  const Fields columns =
      way % 3 == 0 ? source.NewColumns(3) : source.ColumnsFor(*Lake::Wide().metadata);
  const int64_t rows = Consume({columns, source.Read(columns, nullptr).next});
  if (way >= 3) return;

  const Lake lake;
  const TableName name = Lake::Name(way == 0 ? "new" : "wide");
  const input::AppendResult result =
      input::AppendRows(*lake.catalog, name, input, {.json = options});
  const table::Scan scan(lake.catalog->LoadTable(name), {});
  Require(rows >= 900 || Consume({scan.columns(), scan.Read().next}) == rows + (way == 0 ? 0 : 40),
          "rows were lost or doubled");
  input::ResultJson(result);
}

Strings RowSeeds() {
  return {SampleRows(0, 2), "[" + SampleRows(3, 1) + "," + SampleRows(4, 1) + "]",
          R"({"id":"7","S":3,"ts":1772359200.5,"dec":"1e2","b":"true","i":3.0,"day":20000})",
          R"({"id":1,"ts":"03/01/2026 10:00 PM","x":[1,2.5,{"y":"\u00e9\n"}],"_pos":{"z":[[]]}})"
          R"( {"id":2,"ts":"Sun, 01 Mar 2026 10:00:00 GMT","x":"2026-03-01","l":7,"s":{"a":[]}})"};
}

const Strings kCsvFiles = {
    "id,name,amount,day\n1,\"Roe, \"\"Jo\"\"\",1234.5,2026-01-15\r\n2,,(7.25),3 Feb 2026\n,,,\n",
    "sep=;\nSales;;\n\na;b;c\n1.234,50;15.01.2026 10:30;true\n-7,25;3.2.2026 8:00 PM;FALSE\n",
    "a\tb\n007\t2026-01-05T10:00:00.000000001+05:30\n12345678901234567890\t\nTotal\t3"};

// What the survey of a file lets through must also convert.
void RunCsv(const std::string&, const std::string& text) {
  const Lake lake;
  const size_t way = Pick(text, 16);
  input::FileOptions options;
  options.csv.pads_with_nulls = way == 1;
  options.csv.comment = way == 2 ? '#' : '\0';
  options.csv.escape = way == 3 ? '\\' : '\0';
  if (way == 4) options.csv.skip_lines = {2, -1};
  const input::FileTable table = input::OpenFiles({storage::FileInMemory("in.csv", text)}, options,
                                                  *lake.catalog->environment().runtime);
  input::Selection all(table.columns.size());
  std::iota(all.begin(), all.end(), 0);
  try {
    for (const RowStream rows = table.read(all); rows.next();) continue;
  } catch (const Error& error) {
    // Nanoseconds reach only from 1677 to 2262.
    if (std::string_view(error.what()).find("_ns, which") != std::string_view::npos) throw;
    Require(false, Format("the chosen types do not hold the file: {}", error.what()));
  }
}

const Strings kCommits = {
    R"({"requirements":[{"type":"assert-current-schema-id","current-schema-id":0},)"
    R"({"type":"assert-ref-snapshot-id","ref":"b","snapshot-id":null}],"updates":[)"
    R"({"action":"add-snapshot","snapshot":{"snapshot-id":5,"timestamp-ms":1800000000000,)"
    R"("sequence-number":9,"first-row-id":40,"added-rows":1,"manifest-list":"/l","schema-id":0,)"
    R"("summary":{"operation":"append"}}},{"action":"set-snapshot-ref","ref-name":"main",)"
    R"("type":"branch","snapshot-id":5,"max-ref-age-ms":1},)"
    R"({"action":"remove-snapshots","snapshot-ids":[4]}]})",
    R"({"updates":[{"action":"add-schema","schema":{"type":"struct","identifier-field-ids":[1],)"
    R"("fields":[{"id":1,"name":"id","type":"long","required":true},{"id":90,"name":"n",)"
    R"("type":{"type":"list","element-id":91,"element":"uuid","element-required":false},)"
    R"("required":false},{"id":92,"name":"d","type":"date","required":false,)"
    R"("initial-default":"2026-01-01"}]}},{"action":"set-current-schema","schema-id":-1},)"
    R"({"action":"remove-schemas","schema-ids":[7]}]})",
    R"({"updates":[{"action":"add-spec","spec":{"fields":[{"source-id":3,"field-id":1000,)"
    R"("name":"p1","transform":"day"}]}},{"action":"set-default-spec","spec-id":-1},)"
    R"({"action":"add-sort-order","sort-order":{"order-id":1,"fields":[{"source-id":1,)"
    R"("transform":"bucket[2]","direction":"asc","null-order":"nulls-last"}]}},)"
    R"({"action":"set-default-sort-order","sort-order-id":-1},)"
    R"({"action":"remove-partition-specs","spec-ids":[0]}]})",
    R"({"updates":[{"action":"set-properties","updates":{"a":"1"}},)"
    R"({"action":"remove-properties","removals":["b"]},{"action":"set-location","location":"/x"},)"
    R"({"action":"upgrade-format-version","format-version":3},)"
    R"({"action":"remove-snapshot-ref","ref-name":"main"},)"
    R"({"action":"remove-statistics","snapshot-id":5}]})"};

// What the server lets through must leave a table that loads.
void RunCommit(const std::string&, const std::string& text) {
  const Commit commit =
      WithParseContext("the request", [&] { return CommitFromJson(ParseJson(text)); });
  std::string written;
  try {
    const TableMetadata next = Apply(Lake::Wide().metadata.get(), commit, 0);
    for (const Update& update : commit.updates) CheckUpdate(update, next);
    CheckDefinition(next);
    written = SerializeMetadata(next);
  } catch (const Json::exception& error) {  // The server answers these with a 400.
    Fail(kInvalid, "{}", error.what());
  }
  try {
    ParseMetadata(written);
  } catch (const Error& error) {
    Require(false, Format("the table no longer loads: {}", error.what()));
  }
}

}  // namespace

Targets TextTargets() {
  return {
      {"filter", Texts(SampleFilters()), RunFilter},
      {"statement", Texts(kStatements), RunStatement},
      {"columns", Texts({WideColumns(), "\"a b\" VARCHAR(10) NOT NULL, n numeric(5)"}), RunColumns},
      {"rows", Texts(RowSeeds()), RunRows},
      {"csv", Texts(kCsvFiles), RunCsv},
      {"commit", Texts(kCommits), RunCommit}};
}

}  // namespace calve::fuzz
