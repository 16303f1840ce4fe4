#include "format/manifest/avro.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/compression.h"
#include "base/json.h"
#include "base/text.h"

namespace calve::inline format::avro {
namespace {

constexpr std::string_view kMagic = "Obj\x01";
constexpr size_t kBlockBytes = 256 * kKiB;

class SchemaParser {
 public:
  SchemaParser() {
    using enum Node::Kind;
    for (const auto& [name, kind] : std::map<std::string, Node::Kind>{{"null", kNull},
                                                                      {"boolean", kBoolean},
                                                                      {"int", kInt},
                                                                      {"long", kLong},
                                                                      {"float", kFloat},
                                                                      {"double", kDouble},
                                                                      {"bytes", kBytes},
                                                                      {"string", kBytes}})
      named_[name] = {.kind = kind, .annotations = std::make_shared<Annotations>(name)};
  }

  // `space` is the enclosing namespace with its final dot, or empty.
  Node Parse(const Json& json, const std::string& space = "") {
    if (json.is_string()) return Named(json, space);
    if (json.is_array()) {
      Node node{.kind = Node::kUnion};
      for (const Json& branch : json) node.children.push_back(Parse(branch, space));
      return node;
    }
    const Json& type = json.at("type");
    if (type == "record" || type == "enum" || type == "fixed") return Define(json, space);
    Node node = type == "array" ? ArrayOf(Parse(json.at("items"), space))
                : type == "map"
                    ? Node{.kind = Node::kMap, .children = {Parse(json.at("values"), space)}}
                    : Parse(type, space);
    if (!type.is_string()) return node;
    Annotations annotations = node.annotations ? *node.annotations : Annotations{.name = type};
    annotations.attributes = Overlay(annotations.attributes, AttributesOf(json));
    node.annotations = std::make_shared<Annotations>(std::move(annotations));
    return node;
  }

 private:
  // Types that name each other can double the tree at every level, and deepen it without end.
  static constexpr size_t kMostNodes = 100'000;
  static constexpr int kMostDepth = 100;

  static size_t Count(const Node& node, int depth = 0) {
    if (depth > kMostDepth)
      Fail(kCorrupt, "its Avro schema is nested more than {} levels deep", kMostDepth);
    size_t count = 1;
    for (const Node& child : node.children) count += Count(child, depth + 1);
    return count;
  }

  static bool TakesNoBytes(const Node& node) {
    return node.kind == Node::kNull || (node.kind == Node::kFixed && node.size == 0) ||
           (node.kind == Node::kRecord && std::ranges::all_of(node.children, TakesNoBytes));
  }

  static Node ArrayOf(Node item) {
    // With empty items, a few bytes of input could demand any amount of work.
    if (TakesNoBytes(item)) Fail(kCorrupt, "its Avro schema has an array of nothing");
    Node array{.kind = Node::kArray};
    array.children.push_back(std::move(item));
    return array;
  }

  static Properties AttributesOf(const Json& json) {
    Properties attributes;
    const auto add = [&](const std::string& key, const Json& value) {
      if (value.is_primitive())
        attributes[key] = value.is_string() ? value.get<std::string>() : value.dump();
    };
    for (const auto& [key, value] : json.items()) {
      add(key, value);
      if (!value.is_object()) continue;
      for (const auto& [inner, member] : value.items()) add(Format("{}.{}", key, inner), member);
    }
    return attributes;
  }

  Node Define(const Json& json, const std::string& outer) {
    const auto given = Optional<std::string>(json, "namespace");
    std::string name = json.value("name", "");
    if (!Contains(name, '.')) name = (!given ? outer : given->empty() ? "" : *given + ".") + name;
    const std::string space = name.substr(0, name.rfind('.') + 1);
    Annotations annotations{.name = name.substr(space.size()), .attributes = AttributesOf(json)};
    Node node{.kind = Node::kRecord};
    if (json.at("type") == "enum") {
      node.kind = Node::kInt;
      annotations.members = json.value("symbols", Strings());
    } else if (json.at("type") == "fixed") {
      node = {.kind = Node::kFixed, .size = json.at("size")};
    } else {
      unfinished_.push_back(name);
      for (const Json& field : json.at("fields")) {
        node.children.push_back(Parse(field.at("type"), space));
        node.children.back().field_id = field.value("field-id", -1);
        annotations.members.push_back(field.value("name", ""));
      }
      unfinished_.pop_back();
    }
    node.annotations = std::make_shared<Annotations>(std::move(annotations));
    return named_[name] = std::move(node);
  }

  Node Named(const std::string& name, const std::string& space) {
    for (const std::string& full : {space + name, name}) {
      if (std::ranges::count(unfinished_, full) > 0)
        Fail(kCorrupt, "its Avro schema has the type '{}' within itself, as no column can", name);
      const auto found = named_.find(full);
      if (found == named_.end()) continue;
      nodes_ += Count(found->second);
      if (nodes_ > kMostNodes) Fail(kCorrupt, "its Avro schema has more than {} types", kMostNodes);
      return found->second;
    }
    Fail(kCorrupt, "its Avro schema has the unknown type '{}'", name);
  }

  std::map<std::string, Node> named_;
  Strings unfinished_;  // The records whose fields are being parsed.
  size_t nodes_ = 0;
};

std::string Unsnappy(std::string_view block) {
  ByteReader in(block);
  const std::string_view compressed = in.Take(block.size() - sizeof(uint32_t));
  const uint64_t size = ByteReader(compressed).Varint();
  if (size > kMostInflatedBytes) Fail(kCorrupt, "a block has the wrong size");
  std::string bytes(size, 0);
  Decompress(Codec::kSnappy, compressed, bytes);
  if (Crc32(bytes) != SwapBytes(in.Fixed<uint32_t>())) Fail(kCorrupt, "a block fails its checksum");
  return bytes;
}

std::string Unpack(const std::string& codec, std::string_view block) {
  if (codec == "null") return std::string(block);
  if (codec == "deflate") return Inflate(block);
  if (codec == "snappy") return Unsnappy(block);
  if (codec == "zstandard" || codec == "zstd") return Unzstd(block);
  Fail(kUnsupported, "the Avro codec '{}' is not supported", codec);
}

}  // namespace

Node ParseSchema(const Json& schema, const std::vector<Json>& referenced) {
  SchemaParser parser;
  for (const Json& other : referenced) parser.Parse(other);
  return parser.Parse(schema);
}

void Decoder::Mismatch() { Fail(kCorrupt, "a value does not fit its field"); }

int64_t Decoder::BlockCount() {
  const int64_t count = ZigZag();
  if (count < 0) ZigZag();  // The block's size in bytes.
  const uint64_t items = count < 0 ? -static_cast<uint64_t>(count) : count;
  if (items > rest().size()) Mismatch();
  return static_cast<int64_t>(items);
}

void Decoder::Skip(const Node& node) {
  switch (node.kind) {
    case Node::kNull:
      break;
    case Node::kBoolean:
    case Node::kInt:
    case Node::kLong:
      Integer(node);
      break;
    case Node::kFloat:
      Take(sizeof(float));
      break;
    case Node::kDouble:
      Take(sizeof(double));
      break;
    case Node::kBytes:
    case Node::kFixed:
      Bytes(node);
      break;
    case Node::kUnion:
      Skip(Branch(node));
      break;
    case Node::kRecord:
      Record(node, [&](int, const Node& type) { Skip(type); });
      break;
    case Node::kArray:
      Array(node, [&](const Node& type) { Skip(type); });
      break;
    case Node::kMap:
      Map([&](std::string_view) { Skip(node.children[0]); });
  }
}

Reader::Reader(std::string_view bytes) {
  if (bytes.starts_with("AGS1")) Fail(kUnsupported, "encryption is not supported");
  if (!bytes.starts_with(kMagic)) Fail(kCorrupt, "it is not an Avro file");
  Decoder in(bytes.substr(kMagic.size()));
  in.Map([&](std::string_view key) { metadata_[std::string(key)] = in.Take(in.ZigZag()); });
  sync_ = in.Take(kSyncBytes);
  blocks_ = in.rest();
  // Consecutive files mostly share a schema, which takes longer to parse than a few records.
  thread_local std::optional<std::pair<std::string, Node>> last;
  const std::string text = GetText(metadata_, "avro.schema");
  if (!last || last->first != text) last = {text, ParseSchema(ParseJson(text), {})};
  schema_ = last->second;
}

void Reader::ForEachIn(std::string_view blocks, const std::function<void(Decoder&)>& read) const {
  const std::string codec = GetText(metadata_, "avro.codec", "null");
  ByteReader in(blocks);
  while (!in.rest().empty()) {
    const int64_t records = in.ZigZag();
    const std::string block = Unpack(codec, in.Take(in.ZigZag()));
    if (in.Take(kSyncBytes) != sync_) Fail(kCorrupt, "a block does not end with the file's marker");
    Decoder decoder(block);
    int64_t count = 0;
    for (; count < std::min(records, std::ssize(block)); ++count) read(decoder);
    if (count != records || !decoder.rest().empty())
      Fail(kCorrupt, "a block has the wrong count of records");
  }
}

Writer::Writer(const Json& schema, Properties metadata, std::string sync_marker)
    : sync_(std::move(sync_marker)), file_{std::string(kMagic)} {
  sync_.resize(kSyncBytes);
  metadata["avro.schema"] = SerializeJson(schema);
  metadata["avro.codec"] = "deflate";
  file_.Items(std::ssize(metadata), [&] {
    for (const auto& [key, value] : metadata) {
      file_.Bytes(key);
      file_.Bytes(value);
    }
  });
  file_.bytes += sync_;
}

Encoder& Writer::Add() {
  if (block_.bytes.size() >= kBlockBytes) EndBlock();
  ++records_;
  return block_;
}

std::string Writer::Finish() {
  if (records_ > 0) EndBlock();
  return std::move(file_.bytes);
}

void Writer::EndBlock() {
  file_.Integer(std::exchange(records_, 0));
  file_.Bytes(Deflate(block_.bytes));
  file_.bytes += sync_;
  block_.bytes.clear();
}

std::string EscapeName(std::string_view name) {
  std::string escaped = name.empty() || IsDigit(name[0]) ? "_" : "";
  for (const uint32_t c : ToCodePoints(name)) {
    const char ascii = c < 0x80 ? static_cast<char>(c) : ' ';
    if (IsLetter(ascii) || IsDigit(ascii) || ascii == '_') {
      escaped += ascii;
    } else if (c <= 0xFFFF) {
      escaped += Format("_x{:X}", c);
    } else {  // Java sees two UTF-16 units.
      escaped += Format("_x{:X}_x{:X}", 0xD7C0 + (c >> 10), 0xDC00 + (c & 0x3FF));
    }
  }
  return escaped;
}

}  // namespace calve::inline format::avro
