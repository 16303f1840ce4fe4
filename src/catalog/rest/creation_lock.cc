#include "catalog/rest/creation_lock.h"

#include "base/threads/interrupt.h"

namespace calve::catalog {
namespace {

constexpr std::string_view kPrefix = "calve_is_creating_";
constexpr int64_t kFirstWaitMs = 50;
constexpr int64_t kLongestWaitMs = 2000;
// A marker older than this belongs to a writer that was killed.
constexpr int64_t kAbandonedMs = 20'000;

}  // namespace

bool CreationLock::IsMarker(const Namespace& space) {
  return space.size() == 1 && space[0].starts_with(kPrefix);
}

CreationLock::CreationLock(RestClient& client, const Lister& list) : client_(client) {
  // Only the address tells open-source Unity Catalog from Databricks', at ".../iceberg-rest".
  const std::string uri = net::WithoutFinalSlash(GetText(client.properties(), "uri"));
  if (!uri.ends_with("/unity-catalog/iceberg")) return;
  try {
    for (Backoff backoff(client.runtime(), kFirstWaitMs, kLongestWaitMs);; backoff.Wait()) {
      marker_ = {
          Format("{}{}_{:016x}", kPrefix, client.runtime().NowMs(), client.runtime().Random())};
      const Json body = {{"namespace", marker_}};
      // A client that may not create namespaces proceeds without the lock.
      if (!client.Send({"POST", client.UrlOf("namespaces"), body}, {403, 405}).ok()) break;
      if (IsAlone(list())) return;
      Release();
    }
  } catch (...) {
    Release();
    throw;
  }
  marker_.clear();
}

bool CreationLock::IsAlone(const std::vector<Namespace>& spaces) {
  bool is_alone = true;
  for (const Namespace& space : spaces) {
    if (space == marker_ || !IsMarker(space)) continue;
    const auto made_ms = ParseNumber<int64_t>(Split(space[0].substr(kPrefix.size()), '_')[0]);
    if (made_ms > client_.runtime().NowMs() - kAbandonedMs &&
        made_ms < client_.runtime().NowMs() + kAbandonedMs)
      is_alone = false;
    else
      client_.Attempt({"DELETE", client_.UrlOf(space)});
  }
  return is_alone;
}

void CreationLock::Release() noexcept {
  if (marker_.empty()) return;
  TryToCleanUp([&] { client_.Attempt({"DELETE", client_.UrlOf(marker_)}); });
  marker_.clear();
}

}  // namespace calve::catalog
