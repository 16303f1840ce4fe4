#pragma once

#include "format/manifest/avro.h"
#include "format/schema/schema.h"

namespace calve::ingest {

// A type of an Avro or Kafka Connect schema: how its values are encoded, and which column holds
// them. It writes each value as the JSON that this column reads back unchanged.
class ValueLayout {
 public:
  static ValueLayout OfAvro(const avro::Node& node);
  static ValueLayout OfConnect(const Json& schema);

  const Type& type() const { return type_; }
  // These two add one value to `out`, and fail as kInvalid or kCorrupt if it does not fit.
  void ReadAvro(avro::Decoder& in, std::string& out) const;
  void ReadConnect(std::string_view json, std::string& out) const;

 private:
  enum Meaning {
    kPlain,
    kText,
    kSymbol,
    kTicks,
    kUtcText,  // A wall-clock time that ends in a "Z" all the same.
    kScaled,
    kScaleAndValue,
  };

  void ChooseLeaf(const avro::Annotations& annotations);
  void ChooseNested(const avro::Node& node);
  void ReadAvroItems(avro::Decoder& in, std::string& out) const;
  void ReadConnectItems(std::string_view json, std::string& out) const;
  std::string TextOf(int64_t number) const;
  std::string TextOf(std::string_view bytes) const;

  avro::Node::Kind kind_ = avro::Node::kNull;
  int size_ = 0;
  Meaning meaning_ = kPlain;
  Type type_;
  int scale_ = 0;
  int64_t ticks_per_second_ = 0;
  Strings names_;  // Of fields, branches or symbols, in quotes.
  std::vector<ValueLayout> children_;
};

// Returns JSON that a float or double column reads back as this number.
std::string NumberText(double number);

}  // namespace calve::ingest
