#include "lake.h"

#include <arrow/array.h>
#include <arrow/array/util.h>

#include <atomic>
#include <mutex>

#include "catalog/backends.h"
#include "cli/text_formats.h"
#include "columns/arrow_types.h"
#include "input/column_list.h"
#include "input/json/append.h"
#include "sql/statement.h"
#include "table/read/scan.h"
#include "target.h"

namespace calve::fuzz {
namespace {

class QuietRuntime : public Runtime {
 public:
  int64_t NowMs() override { return now_ms_; }
  int64_t SteadyMs() override { return now_ms_; }
  void SleepMs(int64_t duration) override { now_ms_ += duration; }
  uint64_t Random() override { return std::hash<std::string>()(std::to_string(++draws_)); }
  void Warn(std::string_view) override {}

 private:
  std::atomic<int64_t> now_ms_ = 1'800'000'000'000;
  static inline std::atomic<uint64_t> draws_ = 0;
};

struct MemoryInput : storage::InputFile {
  explicit MemoryInput(std::shared_ptr<const std::string> bytes) : bytes(std::move(bytes)) {}

  int64_t Size() override { return std::ssize(*bytes); }
  void ReadAt(int64_t offset, std::span<char> out) override {
    ByteReader in(*bytes);
    in.Take(offset);
    in.Take(out.size()).copy(out.data(), out.size());
  }

  std::shared_ptr<const std::string> bytes;
};

struct MemoryOutput : storage::OutputFile {
  void Write(std::string_view more) override { bytes += more; }
  void Close() override {
    if (storage != nullptr) storage->Replace(location, bytes);
  }

  Storage* storage = nullptr;
  std::string location;
  std::string bytes;
};

class MemoryStorage : public Storage {
 public:
  explicit MemoryStorage(std::shared_ptr<Files> files) : files_(std::move(files)) {}

  std::shared_ptr<storage::InputFile> Open(const std::string& location, int64_t) override {
    const std::scoped_lock lock(mutex_);
    if (!files_->contains(location)) Fail(kNoSuchFile, "there is no {}", location);
    return std::make_shared<MemoryInput>(files_->at(location));
  }
  std::vector<storage::DirectoryEntry> List(const std::string& directory,
                                            std::string_view prefix) override {
    const std::scoped_lock lock(mutex_);
    std::vector<storage::DirectoryEntry> entries;
    const std::string start = directory.ends_with('/') ? directory : directory + "/";
    for (const auto& [location, bytes] : *files_) {
      if (!location.starts_with(start + std::string(prefix))) continue;
      const Strings names = Split(location.substr(start.size()), '/');
      if (names[0].empty() || (!entries.empty() && entries.back().name == names[0])) continue;
      entries.push_back({names[0], names.size() > 1, false, std::ssize(*bytes), 0});
    }
    return entries;
  }
  std::unique_ptr<storage::OutputFile> Create(const std::string& location) override {
    auto file = std::make_unique<MemoryOutput>();
    file->storage = this;
    file->location = location;
    return file;
  }
  void SyncNames(const Strings&) override {}
  bool PutIfAbsent(const std::string& location, std::string_view bytes) override {
    const std::scoped_lock lock(mutex_);
    return files_->emplace(location, std::make_shared<std::string>(bytes)).second;
  }
  void Replace(const std::string& location, std::string_view bytes) override {
    const std::scoped_lock lock(mutex_);
    (*files_)[location] = std::make_shared<std::string>(bytes);
  }
  void Delete(const std::string& location) override {
    const std::scoped_lock lock(mutex_);
    files_->erase(location);
  }
  void MakeDirectory(const std::string& location) override { Replace(location + "/", ""); }

 private:
  std::mutex mutex_;
  std::shared_ptr<Files> files_;
};

// As Flink writes them.
void DeleteByKeys(const Lake& lake, const TableName& name) {
  const auto plan = [&](const Table& table) {
    const table::Scan keys(table, {.filter = expr::ParseFilter("id = 3"), .columns = {"id", "s"}});
    DataFiles files = files::WriteDataFiles(keys.Read(), *table.metadata, *table.storage,
                                            *table.runtime, {.columns = keys.columns()});
    files[0].content = Content::kEqualityDeletes;
    files[0].equality_ids = {keys.columns()[0].id, keys.columns()[1].id};
    table::Change change = table::ChangeBy({}, table);
    change.added = std::make_shared<DataFiles>(std::move(files));
    return change;
  };
  table::CommitChange(*lake.catalog, name, table::OnExisting(*lake.catalog, name, plan), {});
}

void AddSample(const Lake& lake, const std::string& table, int version, const std::string& columns,
               std::string_view partitioning) {
  Catalog& catalog = *lake.catalog;
  const TableName name = Lake::Name(table);
  table::CreateTable(catalog, name, input::ParseColumnList(columns),
                     {.partition_by = sql::ParseTerms(partitioning, false),
                      .order_by = sql::ParseTerms(table == "v2" ? "s DESC" : "", true),
                      .format_version = version,
                      .properties = {{"write.delete.mode", "merge-on-read"},
                                     {"write.parquet.page-row-limit", "16"},
                                     {"write.parquet.row-group-size-bytes", "1000000"},
                                     {"write.target-file-size-bytes", "1000000"},
                                     {"commit.manifest.min-count-to-merge", "3"},
                                     {"history.expire.max-snapshot-age-ms", "1000"},
                                     {"write.metadata.metrics.default", "truncate(4)"}}});
  input::AppendRows(catalog, name, input::JsonInput::FromText(SampleRows(0, 40)),
                    {.write_key = "first"});
  if (table == "wide") return;
  input::AppendRows(catalog, name, input::JsonInput::FromText(SampleRows(40, 2)), {});
  if (table == "keyed") return DeleteByKeys(lake, name);
  table::CommitChange(catalog, name,
                      table::PlanDelete(catalog, name, expr::ParseFilter("id = 2"), true, ""), {});
}

// Arrow's own check ends at the first value that is not UTF-8, which a reader may pass on.
void CheckLayout(const Column& column) {
  const arrow::Status status = arrow::MakeArray(column)->ValidateFull();
  for (const char* of_values : {"UTF8", "precision", "acceptable range"}) {
    if (status.message().find(of_values) != std::string::npos) return;
  }
  Require(status.ok(), status.message());
}

}  // namespace

Lake::Lake() : Lake(Samples()) {}

Lake::Lake(Files files)
    : runtime(MakeQuietRuntime()),
      files(std::make_shared<Files>(std::move(files))),
      storage(std::make_shared<MemoryStorage>(this->files)),
      catalog(catalog::MakeFilesystemCatalog(
          {{"warehouse", "/lake"}},
          {runtime, [all = storage](const storage::StorageSettings&) { return all; }})) {}

const Files& Lake::Samples() {
  static const Files kFiles = [] {
    const Lake lake{Files()};
    lake.catalog->EnsureNamespace({"db"});
    const std::string few = "id long not null, s string, ts timestamptz, dec decimal(9,2), ";
    AddSample(lake, "wide", 3, WideColumns(), "");
    AddSample(lake, "v1", 1, few + "b boolean, f float", "b");
    AddSample(lake, "v2", 2, few + "l list<int>", "day(ts), truncate(1000, dec)");
    AddSample(lake, "v3", 3, few + "u uuid, p struct<x: double>", "bucket(1, u), month(ts)");
    AddSample(lake, "keyed", 2, few + "m map<string, int>", "");
    return *lake.files;
  }();
  return kFiles;
}

const Table& Lake::Wide() {
  static const Table kTable = Lake().catalog->LoadTable(Name("wide"));
  return kTable;
}

std::shared_ptr<Runtime> MakeQuietRuntime() { return std::make_shared<QuietRuntime>(); }

const std::string& WideColumns() {
  static const std::string kColumns =
      "id long not null, s string, ts timestamptz, dec decimal(9,2), b boolean, i int, f float, "
      "d double, big decimal(38,10), day date, t time, ns timestamp_ns, u uuid, fix fixed(3), "
      "bin binary, l list<int>, m map<string, int>, p struct<x: double>, "
      "deep list<struct<k: string, ll: list<list<long>>>>, v variant, g geography";
  return kColumns;
}

std::string SampleRows(int first, int count) {
  std::string rows;
  for (int n = first; n < first + count; ++n) {
    const std::string more = Format(
        R"(,"b":{1},"i":{0},"f":{0}.5,"d":1e{0},"big":"-{0}.0000000001","day":"2026-01-1{2}",)"
        R"("t":"10:00:0{2}","ns":"2026-01-01T00:00:00.00000000{2}","fix":"61626{2}","bin":"0{2}",)"
        R"("u":"f79c3e09-677c-4bbd-a479-3f349cb785e{2}","l":[{0},null],"m":{{"k{2}":{0}}},)"
        R"("p":{{"x":{0}}},"deep":[{{"k":"a","ll":[[{0}],[],null]}},null],)"
        R"json("v":{{"n":{0},"o":{{"s":"x{2}","k{2}":[{0}]}}}},"g":"LINESTRING ({2} 1, 179 5)")json",
        n, n % 2 == 0, n % 3);
    rows += Format(R"({{"id":{},"s":"é{}","ts":"2026-03-0{}T10:00:00Z","dec":{}.25{}}})"
                   "\n",
                   n, n % 7, 1 + (n % 2), n % 10, n % 5 == 4 ? "" : more);
  }
  return rows;
}

const Strings& SampleFilters() {
  static const Strings kFilters = {
      "id > 17 AND id <= 33 OR id IN (1, 2, -3)",
      "s LIKE 'é1%' OR NOT (s >= 'é5' AND \"id\" != 7)",
      "ts BETWEEN DATE '2026-03-02' AND '2026-03-02T10:00:00+01:00' OR dec < 2.5e0",
      "b IS NOT TRUE AND (f IS NAN OR d > 1e3) AND 5 < i",
      "p.x IS NULL OR big NOT IN ('-1.0000000001', 3) -- a comment",
      "day = '2026-01-11' AND t < TIME '10:00:02' AND ns > '2026-01-01'",
      "u = 'f79c3e09-677c-4bbd-a479-3f349cb785e1' OR fix > '616260' OR bin = '02'",
      "l IS NOT NULL AND _pos NOT BETWEEN 3 AND 30 AND true"};
  return kFilters;
}

int64_t Consume(const columns::TypedRows& rows) {
  // A few bytes may rightly stand for any number of rows.
  constexpr int64_t kEnough = 1000;
  int64_t count = 0;
  const auto checked = [&]() -> std::optional<Batch> {
    const std::optional<Batch> batch = count < kEnough ? rows.next() : std::nullopt;
    if (!batch) return std::nullopt;
    for (const Column& column : batch->columns) {
      Require(column->length == batch->rows, "the columns of a batch differ in length");
      CheckLayout(column);
    }
    count += batch->rows;
    return batch->Slice(0, std::min<int64_t>(batch->rows, 8));
  };
  MemoryOutput nowhere;
  cli::WriteJsonLines({rows.columns, checked}, nowhere);
  return count;
}

}  // namespace calve::fuzz
