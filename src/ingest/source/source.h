#pragma once

#include "ingest/route.h"

// A source brings a route its messages from a broker, and tells the broker when they are safe. It
// knows nothing of their payload. Every route also takes posts (service.cc).
//
//   mqtt_source.cc   A broker forgets what it has delivered, so a message is safe, and is
//                    acknowledged, once the spool has it
//   kafka/           A log can be read again, so a record is safe once a table has its rows
//
// To add a source, derive from Source and follow one of the two. Read its settings in
// config/servers.cc, and start it in StartSource.
namespace calve::ingest {

// Runs on a thread of its own, and reconnects as often as needed. The destructor waits for its end.
class Source {
 public:
  // How far the tables are behind the broker, as far as the source can tell.
  struct Lag {
    int64_t records = 0;
    std::optional<int64_t> since_ms;
  };

  virtual ~Source() = default;

  virtual std::string_view name() const = 0;
  virtual bool is_connected() const = 0;
  virtual std::optional<Lag> lag() const { return std::nullopt; }
  // Begins shutdown.
  virtual void Stop() = 0;
};

std::unique_ptr<Source> StartMqttSource(Route& route, const SpoolDirectory& spool);
std::unique_ptr<Source> StartKafkaSource(Route& route);

// Returns nullptr if the route has no broker.
inline std::unique_ptr<Source> StartSource(Route& route, const SpoolDirectory& spool) {
  if (route.config().mqtt) return StartMqttSource(route, spool);
  return route.config().kafka ? StartKafkaSource(route) : nullptr;
}

}  // namespace calve::ingest
