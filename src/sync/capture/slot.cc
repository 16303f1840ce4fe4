#include "sync/capture/slot.h"

#include <algorithm>

#include "base/failure.h"
#include "base/json.h"
#include "base/threads/sleep.h"
#include "storage/location.h"
#include "sync/postgres/forms.h"

namespace calve::sync::capture {
namespace {

// The server takes a moment to notice that a killed process has gone.
constexpr int64_t kLockWaitMs = 3000;

// A new mirror's name is the same for the same command, so a run that was killed before its first
// commit leaves no slot behind that the next one would not find.
std::string NameFor(const Job& job, const std::string& origin) {
  const auto has_slot = [](const Table& table) {
    return !MirrorState::Of(*table.metadata).slot.empty();
  };
  const std::vector<Table> mirrors = job.OtherMirrors(origin, {}, has_slot);
  if (!mirrors.empty() && has_slot(mirrors.back())) {
    std::string name = MirrorState::Of(*mirrors.back().metadata).slot;
    // It goes into statements as it is.
    if (!name.starts_with("calve_") || !FromHex(name.substr(6)))
      Fail(kCorrupt, "'{}' names a slot that calve did not make", mirrors.back().name.ToString());
    return name;
  }
  const Properties& catalog = job.catalog->properties();
  const std::string uri = GetText(catalog, "uri");
  std::string warehouse = GetText(catalog, "warehouse");
  // A relative path means another catalog in each directory.
  if (!Contains(warehouse, ":") && !uri.starts_with("http"))
    warehouse = storage::Absolute(warehouse);
  return "calve_" +
         DigestOf(SerializeJson(Json::array({job.options.target, origin, uri, warehouse})));
}

// Waits until `holds`, and returns whether it does.
bool Await(const Job& job, int64_t most_ms, const std::function<bool()>& holds) {
  for (const int64_t end_ms = job.runtime.SteadyMs() + most_ms; !holds();
       SleepInterruptibly(job.runtime, kInterruptInterval.count())) {
    if (job.runtime.SteadyMs() > end_ms) return false;
  }
  return true;
}

}  // namespace

uint64_t ParsePosition(std::string_view text) {
  uint64_t position = 0;
  for (const std::string& half : Split(text, '/'))
    position = (position << 32) | std::stoull(half, nullptr, 16);
  return position;
}

std::string FormatPosition(uint64_t position) {
  return Format("{:X}/{:X}", position >> 32, position & 0xFFFF'FFFF);
}

Slot::Slot(Job& job)
    : job_(job),
      server_(postgres::Connect(job.options)),
      ask_(postgres::AskOn(*server_)),
      schema_(ask_, job.options.schema, server_->name()),
      name_(NameFor(job, schema_.origin)) {
  ask_(postgres::SettingsQuery(false));
}

Slot::State Slot::Load() const {
  const Strings rows = ask_(Format(
      "SELECT json_build_array(wal_status <> 'lost' AND restart_lsn IS NOT NULL, "
      "coalesce(confirmed_flush_lsn, '0/0'), coalesce(pg_current_wal_lsn() - restart_lsn, 0), "
      "pg_current_wal_insert_lsn()) "
      "FROM pg_replication_slots WHERE slot_name = '{}'",
      name_));
  if (rows.empty()) return {};
  const Json row = ParseJson(rows[0]);
  return {true, row[0], ParsePosition(row[1].get<std::string>()), row[2],
          ParsePosition(row[3].get<std::string>())};
}

std::vector<SourceTable> Slot::Stamped(std::vector<SourceTable> tables) const {
  for (SourceTable& table : tables) table.stamp += server_id_;
  return job_.Choose(std::move(tables));
}

std::vector<SourceTable> Slot::Tables() const { return Stamped(schema_.Tables(ask_, name_)); }

std::vector<SourceTable> Slot::Tables(const std::vector<uint32_t>& ids) const {
  return Stamped(schema_.Tables(ask_, name_, ids));
}

std::vector<SourceTable> Slot::Tables(postgres::Snapshot& snapshot) const {
  return Stamped(snapshot.Tables());
}

void Slot::CheckServer() {
  const Json about = ParseJson(
      ask_("SELECT json_build_array(current_setting('server_version_num')::int, "
           "current_setting('wal_level'), pg_is_in_recovery(), quote_ident(session_user))")
          .at(0));
  if (about[0] < 130'000) Fail(kUnsupported, "change capture needs PostgreSQL 13 or later");
  if (about[2])
    Fail(kUnsupported, "change capture needs the primary server, and this is a standby");
  if (about[1] != "logical") {
    Fail(kInvalid,
         "change capture needs wal_level = logical, and the source has {}; run ALTER SYSTEM SET "
         "wal_level = logical and restart it, or leave out --cdc",
         about[1].get<std::string>());
  }
  try {
    // A position means something only within one history of one server.
    const db::Postgres::Result id =
        postgres::Connect(job_.options, true)->RunScript("IDENTIFY_SYSTEM");
    server_id_ = Format("{} {}", PQgetvalue(id.get(), 0, 0), PQgetvalue(id.get(), 0, 1));
  } catch (const Error& error) {
    if (error.kind() == kInterrupted || error.retryable()) throw;
    if (Contains(error.what(), "max_wal_senders")) Fail(kUnavailable, "{}", error.what());
    Fail(kDenied, "{}; for change capture, have an administrator run ALTER ROLE {} REPLICATION",
         error.what(), about[3].get<std::string>());
  }
}

void Slot::Lock() const {
  const auto holds = [&](const std::string& test) {
    return Await(job_, kLockWaitMs, [&] { return ask_("SELECT " + test).at(0) == "t"; });
  };
  if (!holds(Format("pg_try_advisory_lock(hashtextextended('{}', 0))", name_)) ||
      !holds(
          Format("NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '{}' AND active)",
                 name_))) {
    Fail(kInvalid, "another process is syncing to '{}', through the replication slot {}",
         Join(job_.options.target, "."), name_);
  }
}

// Only what is on disk is sent. With synchronous_commit off, a commit gets there within three times
// wal_writer_delay. The last records of an open transaction may take longer, and need not be
// awaited.
uint64_t Slot::EndOfLog() const {
  const uint64_t written = ParsePosition(ask_("SELECT pg_current_wal_insert_lsn()").at(0));
  const std::string delay =
      ask_("SELECT setting FROM pg_settings WHERE name = 'wal_writer_delay'").at(0);
  uint64_t flushed = 0;
  Await(job_, 3 * ParseNumber<int64_t>(delay).value_or(0), [&] {
    flushed = ParsePosition(ask_("SELECT pg_current_wal_flush_lsn()").at(0));
    return flushed >= written;
  });
  return flushed;
}

// Partitions are listed one by one. Under their parent, a new one without a replica identity would
// be published too, and the source would then refuse to update it.
Names Slot::Publish(const std::vector<Mirror*>& mirrors) const {
  const auto run = [&](const std::string& statement, const std::string& needs) {
    try {
      ask_(statement);
    } catch (const db::PostgresError& error) {
      if (error.kind() != kDenied) throw;
      Fail(kDenied, "{}; {}, or have an administrator run: {}", error.what(), needs, statement);
    }
  };
  // Servers before 15 have no row filters and column lists.
  const Strings is_whole = ask_(Format(
      "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot AND NOT "
      "EXISTS (SELECT FROM pg_publication_rel r WHERE prpubid = p.oid AND num_nonnulls("
      "to_json(r) ->> 'prqual', to_json(r) ->> 'prattrs') > 0) FROM pg_publication p WHERE pubname "
      "= '{}'",
      name_));
  if (is_whole.empty()) {
    if (mirrors.empty()) return {};
    run("CREATE PUBLICATION " + name_, "grant the user CREATE on the database");
    job_.options.log(Format("created the publication {} in the source", name_));
  } else if (is_whole[0] != "t") {
    Fail(kInvalid, "the publication {} leaves out some changes; drop it, and calve makes it anew",
         name_);
  }
  const Strings listed = ask_(Format(
      "SELECT prrelid::regclass FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid "
      "WHERE pubname = '{}'",
      name_));
  Names unwanted(listed.begin(), listed.end());
  std::map<std::string, Strings> missing;
  for (const Mirror* mirror : mirrors) {
    for (const Leaf& leaf : mirror->source().leaves) {
      if (unwanted.erase(leaf.sql) == 0) missing[mirror->name()].push_back("ONLY " + leaf.sql);
    }
  }
  // A refusal for one table must not stop the others.
  const auto alter = [&](const std::string& clause) {
    std::optional<Error> failure = FailureOf([&] {
      run(Format("ALTER PUBLICATION {} {}", name_, clause),
          "make the user a member of the role that owns it");
    });
    if (failure && failure->kind() != kDenied) throw Error(*failure);
    return failure;
  };
  for (const std::string& sql : unwanted) {
    if (const auto refusal = alter("DROP TABLE ONLY " + sql)) job_.options.log(refusal->what());
  }
  Names failed;
  for (const auto& [table, leaves] : missing) {
    if (const auto refusal = alter("ADD TABLE " + Join(leaves, ", "))) {
      job_.report.NoteFailure(table, *refusal);
      failed.insert(table);
    }
  }
  return failed;
}

// This waits for the transactions that are writing, so none of them predates the publication.
Slot::Start Slot::Create(const std::string& slot) const {
  const std::unique_ptr<db::Postgres> replication = postgres::Connect(job_.options, true);
  replication->RunScript(postgres::SettingsQuery(false));
  const InterruptScope patience([this, due_ms = job_.runtime.SteadyMs() + 10'000]() mutable {
    if (job_.runtime.SteadyMs() < due_ms) return;
    due_ms = INT64_MAX;
    job_.options.log("waiting for the source's open transactions to end, to take a snapshot");
  });
  const db::Postgres::Result made = replication->RunScript(
      Format("CREATE_REPLICATION_SLOT {} LOGICAL pgoutput EXPORT_SNAPSHOT", slot));
  return {std::make_unique<postgres::Snapshot>(job_.options, PQgetvalue(made.get(), 0, 2), name_),
          ParsePosition(PQgetvalue(made.get(), 0, 1))};
}

Slot::Start Slot::Create() const {
  DropSlot();
  Start start = Create(name_);
  job_.options.log(
      Format("created the replication slot {} in the source, which now keeps its log until calve "
             "has read it; when you stop syncing, run this command with --remove-slot",
             name_));
  return start;
}

Slot::Start Slot::TakeSnapshot() const {
  return Create(Format("{}_{:08x} TEMPORARY", name_, job_.runtime.Random() >> 32));
}

bool Slot::DropSlot() const {
  return !ask_(Format("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE "
                      "slot_name = '{}'",
                      name_))
              .empty();
}

Strings Slot::IdleSlots() const {
  return ask_(
      "SELECT slot_name FROM pg_replication_slots WHERE starts_with(slot_name, 'calve_') AND "
      "database = current_database() AND NOT active");
}

bool Slot::Drop() const {
  const bool had_slot = DropSlot();
  if (ask_(Format("SELECT 1 FROM pg_publication WHERE pubname = '{}'", name_)).empty())
    return had_slot;
  ask_("DROP PUBLICATION " + name_);
  return true;
}

}  // namespace calve::sync::capture
