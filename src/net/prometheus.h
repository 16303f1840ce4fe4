#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "net/http_server.h"

namespace calve::net {

struct Metric {
  enum Kind { kCounter, kGauge, kHistogram };

  std::string_view name;
  Kind kind;
  std::string_view help;
};

// A thread-safe registry of metrics, served in Prometheus's text format.
class Prometheus {
 public:
  // Adds to a counter, sets a gauge, or enters a number of seconds into a histogram.
  void Record(const Metric& metric, const Properties& labels, double value);
  ServerReply Reply() const;

 private:
  struct Series {
    double value = 0;
    std::map<double, int64_t> counts_by_bound;
  };
  struct Family {
    Metric metric;
    std::map<Properties, Series> series;
  };

  mutable std::mutex mutex_;
  std::map<std::string_view, Family> families_;
};

}  // namespace calve::net
