#include "catalog/rest/creation_lock.h"

namespace calve::catalog {
namespace {

constexpr std::string_view kPrefix = "calve_is_creating_";
constexpr int64_t kFirstWaitMs = 50;
constexpr int64_t kLongestWaitMs = 2000;
// A marker older than this belongs to a writer that was killed.
constexpr int64_t kAbandonedMs = 20'000;

bool IsAlone(RestClient& client, const Namespace& marker, const std::vector<Namespace>& spaces) {
  bool is_alone = true;
  for (const Namespace& space : spaces) {
    if (space == marker || !IsCreationMarker(space)) continue;
    const auto made_ms = ParseNumber<int64_t>(Split(space[0].substr(kPrefix.size()), '_')[0]);
    if (made_ms > client.runtime().NowMs() - kAbandonedMs &&
        made_ms < client.runtime().NowMs() + kAbandonedMs)
      is_alone = false;
    else
      client.Attempt({"DELETE", client.UrlOf(space)});
  }
  return is_alone;
}

}  // namespace

bool IsCreationMarker(const Namespace& space) {
  return space.size() == 1 && space[0].starts_with(kPrefix);
}

std::unique_ptr<Cleanup> LockCreation(RestClient& client,
                                      const std::function<std::vector<Namespace>()>& list) {
  // Only the address tells open-source Unity Catalog from Databricks', at ".../iceberg-rest".
  const std::string uri = net::WithoutFinalSlash(GetText(client.properties(), "uri"));
  if (!uri.ends_with("/unity-catalog/iceberg")) return nullptr;
  for (Backoff backoff(client.runtime(), kFirstWaitMs, kLongestWaitMs);; backoff.Wait()) {
    const Namespace marker = {
        Format("{}{}_{:016x}", kPrefix, client.runtime().NowMs(), client.runtime().Random())};
    auto lock = std::make_unique<Cleanup>(
        [&client, marker] { client.Attempt({"DELETE", client.UrlOf(marker)}); });
    const Json body = {{"namespace", marker}};
    // A client that may not create namespaces proceeds without the lock.
    if (!client.Send({"POST", client.UrlOf("namespaces"), body}, {403, 405}).ok()) {
      lock->Cancel();
      return nullptr;
    }
    if (IsAlone(client, marker, list())) return lock;
  }
}

}  // namespace calve::catalog
