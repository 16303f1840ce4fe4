#include "catalog/rest/creation_lock.h"

#include "base/interrupt.h"

namespace calve {
namespace {

constexpr std::string_view kPrefix = "calve_is_creating_";
constexpr int64_t kFirstWaitMs = 50;
constexpr int64_t kLongestWaitMs = 2000;
// A marker that stays for so long is that of a writer that was killed.
constexpr int64_t kAbandonedMs = 20'000;

// Nothing in its replies tells it from Databricks' own, whose address ends in "iceberg-rest".
bool NeedsLock(RestClient& client) {
  return WithoutFinalSlash(GetText(client.properties(), "uri")).ends_with("/unity-catalog/iceberg");
}

}  // namespace

CreationLock::CreationLock(Catalog& catalog, RestClient& client) : client_(client) {
  if (!NeedsLock(client)) return;
  std::map<Namespace, int64_t> first_seen_ms;
  try {
    for (Backoff backoff(client.runtime(), kFirstWaitMs, kLongestWaitMs);; backoff.Wait()) {
      marker_ = {Format("{}{:016x}", kPrefix, client.runtime().Random())};
      const Json body = {{"namespace", marker_}};
      // Whoever may not create namespaces goes without.
      if (!client.Send({"POST", client.UrlOf("namespaces"), body}, {403, 405}).ok()) break;
      if (IsAlone(catalog, first_seen_ms)) return;
      Release();
    }
  } catch (...) {
    Release();
    throw;
  }
  marker_.clear();
}

bool CreationLock::IsAlone(Catalog& catalog, std::map<Namespace, int64_t>& first_seen_ms) {
  bool is_alone = true;
  for (const Namespace& space : catalog.ListNamespaces({})) {
    if (space == marker_ || !space[0].starts_with(kPrefix)) continue;
    const int64_t now_ms = client_.runtime().SteadyMs();
    if (now_ms - first_seen_ms.emplace(space, now_ms).first->second < kAbandonedMs)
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

}  // namespace calve
