#pragma once

#include "ingest/config/config.h"

// The ingest service, which writes streams of messages to tables. Serve is the entry point.
//
// A Route is one configured stream. A message reaches it by HTTP (service.cc) or from a source. The
// Router has the route's payload decode the message into JSON rows, and splits those into
// fragments, one for each table. The Spool syncs these to the file of the open batch, and only then
// is the sender acknowledged. Once the batch closes, the route's thread calls Deliver, which writes
// it to each table in one commit that also records the batch in a table::Progress, so a second
// delivery adds nothing. Messages that cannot be written are set aside in a file, a dead letter,
// for an operator to replay or drop. Then the batch's file is deleted. Upkeep compacts the tables
// and expires snapshots. Kafka's records skip the spool: their commits hold their offsets.
//
//   config/    the settings, and how they are read from YAML
//   source/    MQTT and Kafka
//   payload/   JSON, bare values, Sparkplug, Avro and Debezium
//   spool/     the files on local disk: batches, dead letters, schemas and recent Idempotency-Keys
namespace calve::ingest {

// Runs the routes until this thread is interrupted, and then delivers what they hold, if it can.
void Serve(const IngestConfig& config, const std::function<void(const std::string&)>& log);

}  // namespace calve::ingest
