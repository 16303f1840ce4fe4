#include "ingest/payload/sparkplug/births.h"

#include <fcntl.h>

#include "base/bytes.h"
#include "ingest/spool/spool_directory.h"
#include "net/auth/crypto.h"
#include "storage/location.h"

namespace calve::ingest {
namespace {

std::string FileNameFor(const std::string& id) { return ToHex(net::Sha256(id).substr(0, 16)); }

void AppendEvent(const LifeEvent& event, const std::string& id, std::string& out) {
  Fragment fragment{.arrived_ms = event.time_ms, .topic = id};
  std::string& body = fragment.json;
  const auto add_text = [&](const std::string& text) {
    AppendVarint(body, text.size());
    body += text;
  };
  AppendVarint(body, event.kind);
  add_text(event.device);
  AppendVarint(body, event.bd_seq ? 1 : 0);
  AppendVarint(body, event.bd_seq.value_or(0));
  AppendVarint(body, event.birth.names.size());
  for (const auto& [alias, name] : event.birth.names) {
    AppendVarint(body, alias);
    add_text(name);
  }
  for (const auto& [name, type] : event.birth.types) {
    AppendVarint(body, type);
    add_text(name);
  }
  AppendRecord({std::move(fragment)}, FileNameFor(id), out);
}

LifeEvent EventOf(const Fragment& fragment) {
  ByteReader in(fragment.json);
  const auto take_text = [&] { return std::string(in.Take(in.Varint())); };
  LifeEvent event{.kind = static_cast<LifeEvent::Kind>(in.Varint() % 3),
                  .device = take_text(),
                  .time_ms = fragment.arrived_ms};
  const bool has_bd_seq = in.Varint() != 0;
  if (const uint64_t bd_seq = in.Varint(); has_bd_seq) event.bd_seq = bd_seq;
  for (uint64_t count = in.Varint(); count > 0; --count) {
    std::string& name = event.birth.names[in.Varint()];
    name = take_text();
  }
  while (!in.rest().empty()) {
    const uint64_t type = in.Varint();
    event.birth.types[take_text()] = type;
  }
  return event;
}

void Apply(LifeEvent event, EdgeNode& node) {
  if (event.kind == LifeEvent::kBirth) {
    // A device's birth after its node's death shows that the node's next birth was missed.
    if (event.device.empty() || node.is_dead)
      node = {.bd_seq = event.bd_seq,
              .died_ms = std::max(node.died_ms, event.device.empty() ? event.time_ms : 0)};
    Birth& birth = node.births[event.device] = std::move(event.birth);
    birth.since_ms = event.time_ms;
    birth.until_ms.reset();
  } else if (event.kind == LifeEvent::kRevival) {
    node.is_dead = false;
  } else if (!event.device.empty()) {
    // Here and below, a second death ends a life whose birth was missed.
    Birth& birth = node.births[event.device];
    if (birth.until_ms) birth = {};
    birth.until_ms = event.time_ms;
  } else {
    if (node.is_dead) node.births.clear();
    node.is_dead = true;
    node.died_ms = event.time_ms;
  }
}

// Returns the fewest events that lead to this state. The node's own birth sorts first.
std::vector<LifeEvent> EventsOf(const EdgeNode& node) {
  std::vector<LifeEvent> events;
  for (const auto& [device, birth] : node.births) {
    events.push_back({LifeEvent::kBirth, device, birth.since_ms, node.bd_seq, birth});
    if (birth.until_ms) events.push_back({LifeEvent::kDeath, device, *birth.until_ms});
  }
  if (node.died_ms != 0) events.push_back({LifeEvent::kDeath, "", node.died_ms});
  if (node.died_ms != 0 && !node.is_dead) events.push_back({LifeEvent::kRevival});
  return events;
}

}  // namespace

const Birth* EdgeNode::BirthFor(const std::string& device, int64_t time_ms) const {
  const auto found = births.find(device);
  if (found == births.end() || (is_dead && time_ms >= died_ms)) return nullptr;
  return time_ms < found->second.until_ms.value_or(INT64_MAX) ? &found->second : nullptr;
}

int64_t EdgeNode::LastDeathOf(const std::string& device) const {
  int64_t last_ms = died_ms;
  const auto [first, end] =
      device.empty() ? std::pair(births.begin(), births.end()) : births.equal_range(device);
  for (auto each = first; each != end; ++each)
    last_ms = std::max(last_ms, each->second.until_ms.value_or(each->second.since_ms));
  return last_ms;
}

Births::Births(const std::string& route_directory, bool is_durable)
    : directory_(storage::Child(route_directory, "births")), is_durable_(is_durable) {}

Births::Entry& Births::Load(const std::string& id) {
  if (const auto known = entries_.find(id); known != entries_.end()) return known->second;
  Entry entry;
  const std::string path = storage::Child(directory_, FileNameFor(id));
  for (const Fragment& fragment : Exists(path) ? ReadRecords(path).fragments : Fragments()) {
    // A damaged record may have been a birth with other aliases.
    if (fragment.is_damaged)
      entry.node = {.died_ms = entry.node.died_ms};
    else
      Apply(EventOf(fragment), entry.node);
  }
  return entries_[id] = std::move(entry);
}

void Births::Record(const std::string& id, LifeEvent event) {
  Entry& entry = Load(id);
  if (is_durable_) Store(id, entry, event);
  Apply(std::move(event), entry.node);
}

// A node can have thousands of devices, so events are appended. The file is written anew when it
// has grown well past what it describes, and whenever its end is in doubt.
void Births::Store(const std::string& id, Entry& entry, const LifeEvent& event) const {
  const std::string path = storage::Child(directory_, FileNameFor(id));
  const size_t stored = std::exchange(entry.stored_events, 0);
  const bool starts_over = event.kind == LifeEvent::kBirth && event.device.empty();
  std::string bytes;
  if (stored > 0 && stored < 4 * entry.node.births.size() && !starts_over) {
    AppendEvent(event, id, bytes);
    const File file(path, O_WRONLY | O_APPEND);
    file.Write(bytes);
    file.Sync();
    entry.stored_events = stored + 1;
    return;
  }
  std::vector<LifeEvent> events = starts_over ? std::vector<LifeEvent>() : EventsOf(entry.node);
  events.push_back(event);
  for (const LifeEvent& each : events) AppendEvent(each, id, bytes);
  MakeDirectory(directory_);
  WriteWhole(path, bytes);
  entry.stored_events = events.size();
}

}  // namespace calve::ingest
