#pragma once

#include "ingest/config.h"

// The ingest service, which appends streams of JSON messages to tables. Serve is the entry point.
//
// A Route is one configured stream (config.h). A message reaches it by HTTP (service.cc) or MQTT
// (subscriber.h). The Router checks the message and splits it into fragments, one for each table.
// The Spool syncs these to the file of the open batch, and only then is the sender acknowledged.
// Once the batch closes, the route's thread calls Deliver, which appends it to each table in one
// commit that also records the batch in a table::Progress, so a second delivery adds nothing.
// Messages that cannot be written are set aside in a file, a dead letter, for an operator to replay
// or drop. Then the batch's file is deleted. Upkeep compacts the tables and expires snapshots.
//
//   spool/   the files on local disk: batches, dead letters and recent Idempotency-Keys
//
// To add a source of messages, follow Subscriber: pass each message to Router::Split and then to
// Route::Add, and acknowledge it afterwards. Read its settings in config.cc; start it in Service.
namespace calve::ingest {

// Runs the routes until this thread is interrupted, and then delivers what they hold, if it can.
void Serve(const IngestConfig& config, const std::function<void(const std::string&)>& log);

}  // namespace calve::ingest
