#include "sync/sync.h"

#include <algorithm>

#include "base/failure.h"
#include "base/threads/sleep.h"
#include "columns/arrow_types.h"
#include "db/postgres.h"
#include "sql/statement.h"
#include "sync/capture/capture.h"

namespace calve::sync {
namespace {

constexpr double kSecondsBetweenRuns = 60;

void CheckOptions(const SyncOptions& options) {
  if (options.source.empty()) Fail(kUsage, "the source cannot be empty");
  if (options.target.empty()) Fail(kUsage, "the namespace cannot be empty");
  if (int{options.dry_run} + int{options.verifies} + int{options.removes_slot} > 1)
    Fail(kUsage, "give only one of --dry-run, --verify and --remove-slot");
  if ((options.captures || options.removes_slot) && !db::IsPostgresUri(options.source))
    Fail(kUsage, "change capture needs a source of the form postgresql://…");
  if (const auto seconds = options.interval_seconds;
      seconds && !(*seconds >= 0.1 && *seconds <= 1e6))
    Fail(kUsage, "the interval must be between 0.1 and 1,000,000 seconds");
  if (const auto version = options.format_version; version && version != 2 && version != 3)
    Fail(kUsage, "the format version must be 2 or 3");
  for (const auto& [table, terms] : options.partition_by) sql::ParseTerms(terms, false);
}

Strings PlanFor(Source& source, const Mirror& mirror, const SyncOptions& options) {
  const SourceTable& table = mirror.source();
  Strings notes;
  if (table.estimate.rows > 0) notes.push_back(Format("about {} rows", table.estimate.rows));
  notes.push_back(table.key.empty() ? "no key" : Format("key ({})", Join(table.key, ", ")));
  const RowStream rows = source.Read(
      table, {table.columns, mirror.state().forms, mirror.FormatVersion(), /*wants_rows=*/false});
  while (rows.next()) continue;
  std::ranges::move(mirror.Rehearse(columns::FromArrowSchema(*rows.schema, mirror.FormatVersion())),
                    std::back_inserter(notes));
  std::ranges::move(NotesOn(mirror), std::back_inserter(notes));
  if (const std::string terms = GetText(options.partition_by, table.name); !terms.empty())
    notes.push_back(Format("partitioned by {}", terms));
  return notes;
}

void Plan(Job& job) {
  const SyncOptions& options = job.options;
  const std::unique_ptr<Source> source = OpenSource(options);
  const std::vector<SourceTable> tables = job.Choose(source->Tables());
  job.NoteDropped(job.OtherMirrors(source->origin(), tables));
  const Properties logged = options.captures ? capture::PlanCapture(job) : Properties();
  for (const Mirror& mirror : job.Load(tables)) {
    const std::string& name = mirror.name();
    const char* result = mirror.table() == nullptr ? "would create"
                         : logged.contains(name)
                             ? (logged.at(name).empty() ? "would apply the log" : "would compare")
                         : UsableCursor(mirror, options.cursor) ? "would read newer rows"
                                                                : "would compare";
    const auto failure =
        FailureOf([&] { job.report.Note(name, result, PlanFor(*source, mirror, options)); });
    if (failure) job.report.NoteFailure(name, *failure);
  }
}

void RunOnceOrForever(Job& job) {
  if (job.options.captures) return capture::Capture(job);
  if (!job.options.follows) return job.RefreshNow();
  job.Follow([&] {
    job.RefreshNow();
    job.has_started = true;
    job.report.SetState("ok");
    SleepInterruptibly(job.runtime, job.IntervalMs(kSecondsBetweenRuns));
  });
}

void Serve(Job& job) {
  net::ServeHttp(
      {.address = job.options.listen},
      {.answer =
           [&](const net::ServerRequest& request) {
             return job.report.Answer(request, job.upkeep.failure());
           },
       .refuse = [](const net::Refusal& refusal) { return net::ServerReply{refusal.status}; },
       .on_listening =
           [&](const std::string& url) {
             job.options.log(Format(
                 "health and metrics are at {0}/health and {0}/metrics; the status page is {0}/ui/",
                 url));
             RunOnceOrForever(job);
           }});
}

}  // namespace

void Sync(const SyncOptions& options, const TakeRows& report) {
  CheckOptions(options);
  SyncOptions own = options;
  own.follows = options.follows && !options.dry_run && !options.verifies && !options.removes_slot;
  Job job(own);
  if (own.verifies) return Verify(job, report);
  if (own.removes_slot) return capture::RemoveSlot(job);
  const auto failure = FailureOf([&] {
    (own.dry_run ? Plan : own.follows ? Serve : RunOnceOrForever)(job);
  });
  if (!own.follows && !job.report.empty()) report(job.report.Rows());
  if (failure) throw Error(*failure);
  if (!own.follows) job.report.FailIfAnyFailed();
}

}  // namespace calve::sync
