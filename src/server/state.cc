#include "server/state.h"

#include "base/fail.h"
#include "server/busy_sqlite.h"

namespace calve {
namespace {

constexpr int kStateVersion = 1;

void CreateTables(Database& state, bool is_sqlite) {
  const Strings tables = {
      "calve_principals (name TEXT PRIMARY KEY, role TEXT NOT NULL, namespaces TEXT NOT NULL, "
      "secret_hash TEXT NOT NULL)",
      "calve_tokens (token_hash TEXT PRIMARY KEY, principal TEXT NOT NULL, secret_hash TEXT NOT "
      "NULL, expires_ms BIGINT NOT NULL)",
      "calve_replies (request_key TEXT PRIMARY KEY, reply TEXT NOT NULL, expires_ms BIGINT NOT "
      "NULL)",
      // Places are looked up by ranges of bytes.
      Format("calve_places (place TEXT {} NOT NULL, catalog TEXT NOT NULL, owner TEXT NOT NULL, "
             "held_until_ms BIGINT NOT NULL, PRIMARY KEY (place, catalog, owner))",
             is_sqlite ? "" : "COLLATE \"C\"")};
  for (const std::string& table : tables) state.Run("CREATE TABLE IF NOT EXISTS " + table, {});
  for (const char* index : {"calve_tokens_by_expiry ON calve_tokens (expires_ms)",
                            "calve_places_by_owner ON calve_places (catalog, owner)"})
    state.Run(Format("CREATE INDEX IF NOT EXISTS {}", index), {});
  state.Run(Format("INSERT INTO calve_state VALUES ({}) ON CONFLICT DO NOTHING", kStateVersion),
            {});
}

}  // namespace

std::shared_ptr<Database> OpenState(const std::string& uri, const Properties& properties) {
  const std::string full = uri.find(':') == std::string::npos ? "sqlite:///" + uri : uri;
  const bool is_sqlite = full.starts_with("sqlite");
  std::shared_ptr<Database> state = OpenDatabase(full, properties);
  // With a write-ahead log, a commit is one sync.
  if (is_sqlite && state->Run("PRAGMA journal_mode = WAL", {}).rows[0][0] == "wal")
    state = std::make_shared<BusySqlite>(state, OpenSqlite(full));
  if (state->ColumnsOf("calve_state").empty())
    state->Run("CREATE TABLE IF NOT EXISTS calve_state (version INTEGER PRIMARY KEY)", {});
  const std::string version = state->Run("SELECT max(version) FROM calve_state", {}).rows[0][0];
  if (version.empty()) {
    CreateTables(*state, is_sqlite);
  } else if (ParseNumber<int>(version) != kStateVersion) {
    Fail(kUnsupported, "the server's state has version {}, which needs a newer calve", version);
  }
  return state;
}

}  // namespace calve
