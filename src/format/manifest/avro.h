#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/json_fwd.h"
#include "base/properties.h"
#include "base/text.h"

// Avro schemas, values and container files. Readers of manifests go by field id, and skip the rest.
namespace calve::inline format::avro {

// What a schema says about a type, beyond how its values are encoded.
struct Annotations {
  std::string name;  // Of a record, enum or fixed, without its namespace; else the type's own.
  Strings members;   // The names of a record's fields, or an enum's symbols.
  // Such as "logicalType". The members of an object have dotted keys.
  Properties attributes;
};

// A type in a schema. Values carry no tags, so only the schema tells where each one ends.
struct Node {
  enum Kind {
    kNull,
    kBoolean,
    kInt,
    kLong,
    kFloat,
    kDouble,
    kBytes,
    kFixed,
    kRecord,
    kArray,
    kMap,
    kUnion
  };

  Kind kind = kNull;
  int field_id = -1;
  int size = 0;                                    // Of kFixed.
  std::vector<Node> children;                      // Fields, branches, or the one type of items.
  std::shared_ptr<const Annotations> annotations;  // Unions have none.
};

// `referenced` are schemas whose named types this one uses, each after those that it uses itself.
Node ParseSchema(const Json& schema, const std::vector<Json>& referenced);

class Decoder : public ByteReader {
 public:
  using ByteReader::ByteReader;

  // Reads which branch of a union follows. Any other type is returned as it is.
  const Node& Branch(const Node& node) {
    if (node.kind != Node::kUnion) return node;
    const auto index = static_cast<uint64_t>(ZigZag());
    if (index >= node.children.size()) Mismatch();
    return node.children[index];
  }

  int64_t Integer(const Node& node) {
    if (node.kind == Node::kBoolean) return Fixed<uint8_t>();
    if (node.kind != Node::kInt && node.kind != Node::kLong) Mismatch();
    return ZigZag();
  }

  std::string_view Bytes(const Node& node) {
    if (node.kind != Node::kBytes && node.kind != Node::kFixed) Mismatch();
    return Take(node.kind == Node::kFixed ? node.size : ZigZag());
  }

  // Calls read(field_id, type) for each field that is not null; it must read or skip the value.
  template <class Read>
  void Record(const Node& node, const Read& read) {
    if (node.kind != Node::kRecord) Mismatch();
    for (const Node& field : node.children) {
      const Node& type = Branch(field);
      if (type.kind != Node::kNull) read(field.field_id, type);
    }
  }

  // Calls read(type) for each item.
  template <class Read>
  void Array(const Node& node, const Read& read) {
    if (node.kind != Node::kArray) Mismatch();
    while (int64_t count = BlockCount()) {
      while (count-- > 0) read(Branch(node.children[0]));
    }
  }

  // Calls read(key) for each entry; it must read or skip the value.
  template <class Read>
  void Map(const Read& read) {
    while (int64_t count = BlockCount()) {
      while (count-- > 0) read(Take(ZigZag()));
    }
  }

  void Skip(const Node& node);
  // Arrays and maps come in blocks of items, and end with an empty one.
  int64_t BlockCount();

 private:
  [[noreturn]] static void Mismatch();
};

constexpr size_t kSyncBytes = 16;

// A file is a header with the schema, and then compressed blocks of records.
class Reader {
 public:
  // `bytes` must outlive the reader.
  explicit Reader(std::string_view bytes);

  const Node& schema() const { return schema_; }
  const Properties& metadata() const { return metadata_; }

  // Calls `read` once for each record, which it must consume.
  void ForEach(const std::function<void(Decoder&)>& read) const { ForEachIn(blocks_, read); }
  // For a file that is read in parts: what follows the header in `bytes`, and some whole blocks.
  std::string_view blocks() const { return blocks_; }
  void ForEachIn(std::string_view blocks, const std::function<void(Decoder&)>& read) const;

 private:
  Properties metadata_;
  Node schema_;
  std::string_view sync_;
  std::string_view blocks_;
};

struct Encoder {
  std::string bytes;

  void Integer(int64_t value) { AppendZigZag(bytes, value); }
  void Boolean(bool value) { bytes += static_cast<char>(value); }
  void Bytes(std::string_view value) {
    Integer(std::ssize(value));
    bytes += value;
  }
  // Writes the branch of a ["null", T] union, and returns `present`.
  bool Present(bool present) {
    Integer(present ? 1 : 0);
    return present;
  }
  // Writes an array or map. `write_items` must write exactly `count` items.
  void Items(int64_t count, const auto& write_items) {
    if (count > 0) Integer(count);
    write_items();
    Integer(0);
  }
};

class Writer {
 public:
  Writer(const Json& schema, Properties metadata, std::string sync_marker);

  // The encoder for one more record.
  Encoder& Add();
  size_t size() const { return file_.bytes.size(); }
  std::string Finish();

 private:
  void EndBlock();

  std::string sync_;
  Encoder file_;
  Encoder block_;
  int64_t records_ = 0;
};

// A name that Avro allows, escaped as Java does: "#row" is "_x23row", and "1a" is "_1a".
std::string EscapeName(std::string_view name);

}  // namespace calve::inline format::avro
