#pragma once

#include "ingest/config/config.h"
#include "ingest/config/setting.h"

// The settings of the servers that a route connects to.
namespace calve::ingest {

net::MqttOptions ReadMqtt(const Setting& mqtt);
net::KafkaOptions ReadKafka(const Setting& kafka, const std::string& route);
net::SchemaRegistryOptions ReadSchemaRegistry(const Setting& registry);

// Says how a password of the route would cross a network unencrypted, or returns "" if none would
// or the operator allows it. `in` has the route's settings, and `registry` those of its registry.
std::string FindExposure(const RouteConfig& route, const Setting& in, const Setting& registry);

}  // namespace calve::ingest
