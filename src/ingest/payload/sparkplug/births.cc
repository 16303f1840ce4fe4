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
  Fragment fragment{.arrived_ms = event.birth.arrived_ms, .topic = id};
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
                  .birth = {.arrived_ms = fragment.arrived_ms}};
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
    if (event.device.empty() || node.is_dead) node = {.bd_seq = event.bd_seq};
    node.births[event.device] = std::move(event.birth);
  } else if (event.device.empty()) {
    node.is_dead = event.kind == LifeEvent::kDeath;
  } else if (node.births.contains(event.device)) {
    node.births[event.device].has_ended = true;
  }
}

// Returns the fewest events that lead to this state. The node's own birth sorts first.
std::vector<LifeEvent> EventsOf(const EdgeNode& node) {
  std::vector<LifeEvent> events;
  for (const auto& [device, birth] : node.births) {
    events.push_back({LifeEvent::kBirth, device, node.bd_seq, birth});
    if (birth.has_ended) events.push_back({LifeEvent::kDeath, device});
  }
  if (node.is_dead) events.push_back({LifeEvent::kDeath});
  return events;
}

}  // namespace

const Birth* EdgeNode::BirthFor(const std::string& device, int64_t arrived_ms) const {
  const auto found = births.find(device);
  if (found == births.end()) return nullptr;
  const Birth& birth = found->second;
  return (is_dead || birth.has_ended) && arrived_ms >= birth.arrived_ms ? nullptr : &birth;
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
      entry.node = {};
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
