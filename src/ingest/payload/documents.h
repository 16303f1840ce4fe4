#pragma once

#include "base/threads/cache.h"
#include "ingest/payload/payload.h"
#include "ingest/payload/value_layout.h"

namespace calve::ingest {

struct DocumentSchema {
  std::string id;                     // Unique among the schemas of one Documents.
  std::optional<ValueLayout> layout;  // JSON that a registry frames has none.
  bool is_raw_bytes = false;
};

// A message's value or key, as JSON without white space.
struct Document {
  // Returns the fields of the struct that the document is, or has at `member`, if it has a schema.
  Fields Columns(std::string_view member = "") const;

  std::string json;
  std::shared_ptr<const DocumentSchema> schema;
};

// Reads values and keys that have a schema: Avro with its id in a registry, or the JSON of Kafka
// Connect with its schema around it. Threads may share it.
class Documents {
 public:
  explicit Documents(const RouteConfig& route);

  // The message must have a schema id.
  Document ReadFramed(const Fragment& message);
  // Takes that, and JSON with or without a schema, of which a message can hold several.
  std::vector<Document> ReadValues(const Fragment& message);
  // Returns the record's key, if it has one. A key that is not JSON counts as a string.
  std::optional<Document> ReadKey(const Fragment& message);

 private:
  using SchemaPtr = std::shared_ptr<const DocumentSchema>;

  Document Decode(const std::string& id, std::string_view bytes);
  SchemaPtr Fetch(const std::string& id);
  Document Unwrap(std::string object);

  const RouteConfig& route_;
  std::optional<net::SchemaRegistry> registry_;
  LruCache<SchemaPtr> schemas_{1000};
  // When the registry was found to lack an id, and what it said.
  LruCache<std::pair<int64_t, std::string>> missing_{10'000};
};

bool HasSchemaId(const Fragment& message);

// Returns the row that deletes a tombstone's key, or none if the route has no key. `known` has JSON
// values of columns that need not come from the record's key.
Fragments DeletionOf(const Fragment& message, const RouteConfig& route, Documents& documents,
                     const Properties& known = {});

}  // namespace calve::ingest
