#pragma once

#include "net/prometheus.h"

namespace calve::ingest {

constexpr Metric kRequests{"calve_ingest_requests_total", Metric::kCounter,
                           "Posts of rows, by their answer."};
constexpr Metric kAcknowledgement{"calve_ingest_acknowledgement_seconds", Metric::kHistogram,
                                  "From a post's body to its sync."};
constexpr Metric kRowsReceived{"calve_ingest_rows_received_total", Metric::kCounter,
                               "Rows synced to the spool."};
constexpr Metric kRowsCommitted{"calve_ingest_rows_committed_total", Metric::kCounter,
                                "Rows delivered to their tables."};
constexpr Metric kSetAside{"calve_ingest_messages_set_aside_total", Metric::kCounter,
                           "Messages moved to the dead letters."};
constexpr Metric kFailures{"calve_ingest_failures_total", Metric::kCounter,
                           "Failed attempts to deliver a batch."};
constexpr Metric kLag{"calve_ingest_lag_seconds", Metric::kGauge,
                      "The age of the oldest message in the spool."};
constexpr Metric kSpoolRows{"calve_ingest_spool_rows", Metric::kGauge,
                            "Rows that wait in the spool."};
constexpr Metric kSpoolBytes{"calve_ingest_spool_bytes", Metric::kGauge,
                             "The size of the batches and dead letters."};
constexpr Metric kDeadLetters{"calve_ingest_dead_letters", Metric::kGauge,
                              "Dead letters that wait."};
constexpr Metric kHealthy{"calve_ingest_healthy", Metric::kGauge,
                          "Whether the route takes rows and needs no help."};
constexpr Metric kSubscribed{"calve_ingest_mqtt_connected", Metric::kGauge,
                             "Whether the route is subscribed."};

}  // namespace calve::ingest
