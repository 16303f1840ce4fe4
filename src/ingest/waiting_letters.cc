#include "ingest/waiting_letters.h"

namespace calve::ingest {

bool WaitingLetters::HasWork() {
  if (to_.route.payload != PayloadKind::kSparkplug) return false;
  const Strings born = to_.payload->TakeBirths();
  for (const auto& [id, nodes] : born.empty() ? decltype(awaited_)() : awaited_) {
    if (std::ranges::find_first_of(born, nodes) != born.end()) due_.insert(id);
  }
  return !has_looked_ || !due_.empty();
}

// A new one is due at once, since its birth may have come while its batch was delivered.
void WaitingLetters::Look() {
  std::map<DeadLetterId, std::set<std::string>> awaited;
  for (const DeadLetterId& id : to_.dead_letters.List()) {
    std::set<std::string>& nodes = awaited[id];
    if (awaited_.contains(id)) {
      nodes = awaited_[id];
      continue;
    }
    const MessageSet letter = to_.dead_letters.Read(id);
    for (const Fragment& fragment : letter.fragments) nodes.insert(fragment.awaited_node);
    nodes.erase("");
    if (!nodes.empty() || letter.reason == kCutShortWhileWaiting) due_.insert(id);
  }
  awaited_ = std::move(awaited);
  has_looked_ = true;
}

std::optional<Outcome> WaitingLetters::ReplayOne() {
  const std::optional<File> lock = to_.dead_letters.TryLock();
  if (!lock) {
    to_.runtime.SleepMs(kInterruptInterval.count());
    return std::nullopt;
  }
  if (!has_looked_) Look();
  if (due_.empty()) return std::nullopt;
  const DeadLetterId id = *due_.begin();
  std::optional<Outcome> outcome;
  try {
    // A replay that gets anywhere can leave new dead letters, even if it then fails.
    outcome =
        Replay(to_, id, [&](const DeadLetterId& next) { has_looked_ = has_looked_ && next == id; });
  } catch (const Error& error) {
    // Otherwise no birth explains it yet, or an operator has removed it.
    if (IsTransient(error)) throw;
  }
  due_.erase(id);
  return outcome;
}

}  // namespace calve::ingest
