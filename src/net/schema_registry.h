#pragma once

#include "net/http.h"

namespace calve::net {

struct SchemaRegistryOptions {
  std::string url;
  std::string username;
  std::string password;
  std::string token;
  Properties network;  // The properties for NetworkOptions.
};

struct RegisteredSchema {
  std::string type;  // AVRO, JSON or PROTOBUF.
  std::string text;
  // The schemas that it refers to, each after those that it refers to itself.
  Strings references;
};

// A client of Confluent's Schema Registry, and of the servers that have its protocol.
class SchemaRegistry {
 public:
  SchemaRegistry(SchemaRegistryOptions options, std::shared_ptr<Runtime> runtime);

  // `id` is a number or a GUID. Only a schema that the registry lacks fails as kInvalid. All other
  // failures are retryable, since they say nothing against the message that has the id.
  RegisteredSchema Fetch(const std::string& id) const;

 private:
  const SchemaRegistryOptions options_;
  const HttpClient client_;
};

}  // namespace calve::net
