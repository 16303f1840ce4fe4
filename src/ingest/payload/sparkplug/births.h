#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace calve::ingest {

// What a node or device has declared about its metrics. A death may change the aliases, so a birth
// explains the messages from the death before it to the death after it.
struct Birth {
  int64_t since_ms = 0;
  std::optional<int64_t> until_ms;        // Set by a device's death.
  std::map<uint64_t, std::string> names;  // By alias.
  std::map<std::string, uint32_t> types;  // By name. A template's members have its name in front.
};

struct EdgeNode {
  // Returns the last birth of this device, or of the node if `device` is empty, unless that had
  // ended at the given time.
  const Birth* BirthFor(const std::string& device, int64_t time_ms) const;
  // Returns when the device or its node last died, or 0. The node's birth forgets its devices, so
  // their deaths count as the node's own.
  int64_t LastDeathOf(const std::string& device) const;

  std::map<std::string, Birth> births;  // By device.
  std::optional<uint64_t> bd_seq;
  int64_t died_ms = 0;
  bool is_dead = false;
};

struct LifeEvent {
  // A revival takes back a node's death, which has turned out to be that of an earlier connection.
  enum Kind { kBirth, kDeath, kRevival };

  Kind kind = kBirth;
  std::string device;
  int64_t time_ms = 0;  // Of a death; for a birth, that of the death before it.
  std::optional<uint64_t> bd_seq;
  Birth birth;
};

// The births of the edge nodes that a route has heard of. Each node has a file with its events,
// in the spool's records, so that its aliases and types survive a restart.
class Births {
 public:
  // Unless it `is_durable`, it reads the files but never changes them.
  Births(const std::string& route_directory, bool is_durable);

  // A node's id is "GROUP/NODE".
  const EdgeNode& Find(const std::string& id) { return Load(id).node; }
  // Returns once the event is durable. After a failure, the node is as it was.
  void Record(const std::string& id, LifeEvent event);

 private:
  struct Entry {
    EdgeNode node;
    size_t stored_events = 0;
  };

  Entry& Load(const std::string& id);
  void Store(const std::string& id, Entry& entry, const LifeEvent& event) const;

  const std::string directory_;
  const bool is_durable_;
  std::map<std::string, Entry> entries_;
};

}  // namespace calve::ingest
