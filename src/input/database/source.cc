#include "input/database/source.h"

#include <filesystem>

#include "base/bytes.h"
#include "base/file.h"
#include "db/postgres.h"
#include "input/database/driver.h"

namespace calve::input {
namespace {

constexpr int64_t kReadAheadBytes = 32 * kMiB;
constexpr std::string_view kSqlite = "sqlite:///";
constexpr std::string_view kOdbc = "odbc:";
constexpr std::string_view kAdbc = "adbc:";

bool IsSqliteFile(const std::string& path) {
  std::string head(15, 0);
  File::ForReading(path).Read(head);
  return head == "SQLite format 3";
}

Driver ConnectByAddress(const std::string& address, db::Seconds timeout) {
  if (db::IsPostgresUri(address)) return ConnectPostgres(address, timeout);
  if (address.starts_with(kSqlite)) return ConnectSqlite(address.substr(kSqlite.size()));
  if (address.starts_with(kOdbc)) return ConnectOdbc(address.substr(kOdbc.size()), timeout);
  if (address.starts_with(kAdbc)) return ConnectAdbc(address.substr(kAdbc.size()), timeout);
  // What looks like the address of a server may hold a password, so it is not repeated.
  std::error_code ignored;
  if (address.find_first_of(":=") != std::string::npos &&
      !std::filesystem::exists(address, ignored)) {
    Fail(kInvalid,
         "the source is not a DuckDB or SQLite file, postgresql://…, odbc:CONNECTION-STRING or "
         "adbc:DRIVER?OPTIONS");
  }
  return !address.empty() && IsSqliteFile(address) ? ConnectSqlite(address) : nullptr;
}

}  // namespace

Source OpenSource(const std::string& address, const Properties& properties,
                  std::shared_ptr<Runtime> runtime) {
  Driver driver = ConnectByAddress(address, db::ConnectTimeout(properties));
  if (!driver) return nullptr;
  return [driver = std::move(driver), runtime = std::move(runtime)](const SourceRequest& request) {
    DriverRows rows = driver(request);
    rows.rows.next = columns::ReadAhead(std::move(rows.rows.next), kReadAheadBytes);
    return ChooseTypes(std::move(rows), request, *runtime);
  };
}

}  // namespace calve::input
