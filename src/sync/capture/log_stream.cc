#include "sync/capture/log_stream.h"

#include <thread>

#include "input/database/postgres.h"
#include "sync/capture/slot.h"
#include "sync/postgres/forms.h"

namespace calve::sync::capture {
namespace {

constexpr int64_t kStatusIntervalMs = 1000;
constexpr int64_t kEndWaitMs = 2000;
constexpr int64_t kMillisTo2000 = 946'684'800'000;

}  // namespace

LogStream::LogStream(const SyncOptions& options, const std::string& slot, uint64_t position)
    : runtime_(*options.catalog.environment.runtime), server_(postgres::Connect(options, true)) {
  server_->RunScript(postgres::SettingsQuery(false));
  server_->StartCopy(
      Format("START_REPLICATION SLOT {0} LOGICAL {1} (proto_version '1', publication_names '{0}')",
             slot, FormatPosition(position)));
}

std::optional<std::string_view> LogStream::Next() {
  const std::optional<std::string_view> row = server_->ReceivedCopyRow();
  if (!row) {
    KeepAlive();
    // The server sends each change by itself. Being woken for every one would slow down both sides.
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    server_->Receive();
    return std::nullopt;
  }
  if (row->empty()) Fail(kUnavailable, "{} has ended the replication stream", server_->name());
  ByteReader in(*row);
  const bool is_data = in.Fixed<char>() == 'w';
  const auto position = input::ReadBigEndian<uint64_t>(in);
  if (is_data) in.Take(sizeof position);
  sent_at_ = input::ReadBigEndian<int64_t>(in);
  if (is_data) return in.rest();
  sent_ = position;
  if (in.Fixed<char>() != 0) SendStatus(false);
  return std::nullopt;
}

void LogStream::Confirm(uint64_t position) {
  confirmed_ = position;
  SendStatus(false);
}

void LogStream::KeepAlive() {
  if (runtime_.SteadyMs() - status_ms_ >= kStatusIntervalMs) SendStatus(true);
}

// A server that shuts down waits until its client has flushed all that was sent, or has received it
// if it names no flushed position. So each confirmation is followed by a status that names none. It
// is also repeated, since the slot frees the log only in steps, at most one for each confirmation.
void LogStream::SendStatus(bool wants_reply) {
  status_ms_ = runtime_.SteadyMs();
  const int64_t now = (runtime_.NowMs() - kMillisTo2000) * 1000;
  for (const uint64_t flushed : {confirmed_, uint64_t{0}}) {
    server_->SendCopyRow(Format("r{0}{1}{1}{2}{3}", BytesOf(SwapBytes(sent_)),
                                BytesOf(SwapBytes(flushed)), BytesOf(SwapBytes(now)),
                                static_cast<char>(wants_reply && flushed == 0)));
    if (flushed == 0) break;
  }
}

void LogStream::End() {
  server_->SendCopyEnd();
  for (const int64_t end_ms = runtime_.SteadyMs() + kEndWaitMs; runtime_.SteadyMs() < end_ms;) {
    const std::optional<std::string_view> row = server_->ReceivedCopyRow();
    if (!row) server_->Receive();
    if (row && row->empty()) return;
  }
}

}  // namespace calve::sync::capture
