// The payloads of the ingest service. What one decodes has to be rows that a table takes or
// refuses.

#include "base/json.h"
#include "ingest/message_columns.h"
#include "ingest/payload/payload.h"
#include "ingest/payload/value_layout.h"
#include "lake.h"
#include "target.h"
#include "temporary_directory.h"

namespace calve::fuzz {
namespace {

using ingest::Fragment;
using ingest::PayloadKind;
using namespace std::string_literals;

std::string Sized(const Strings& parts) {
  std::string bytes;
  for (const std::string& part : parts) {
    AppendVarint(bytes, part.size());
    bytes += part;
  }
  return bytes;
}

// Decodes the messages in order. It counts as accepted if all of them are.
void RunRoute(ingest::RouteConfig route, const ingest::Fragments& messages) {
  static const TemporaryDirectory kRoute;
  route.catalog.environment.runtime = MakeQuietRuntime();
  ingest::RowSchemas schemas(kRoute.path);
  const auto payload = ingest::MakePayload({route, schemas, kRoute.path});
  for (const Fragment& message : messages) {
    for (const Fragment& decoded : payload->Decode(message)) {
      if (!decoded.fault.empty() || decoded.json.empty()) continue;
      input::AppendOptions options = route.append;
      if (!decoded.schema.empty()) {
        options.json.schema = schemas.Get(decoded.schema).columns;
        options.key.takes_change_events = true;
        options.key.columns = schemas.Get(decoded.schema).key;
      }
      input::CheckRows(nullptr, ingest::InputOf(std::array{&decoded}, route), options);
    }
  }
}

// The parts are a record's value, its key and its old key.
void RunRecord(ingest::RouteConfig route, const std::string& bytes) {
  ByteReader in(bytes);
  Fragment message{.topic = "a.b", .json = std::string(in.Take(in.Varint()))};
  message.is_tombstone = message.json.empty();
  message.record = {.partitions = 1, .has_key = true, .key = std::string(in.Take(in.Varint()))};
  message.record.SetHeaders({{"__debezium.oldkey", in.rest().substr(in.rest().empty() ? 0 : 1)}});
  route.message_columns = {{"from", ingest::MessageColumn::kKey},
                           {"with", ingest::MessageColumn::kHeaders}};
  RunRoute(std::move(route), {message});
}

Inputs JsonSeeds() {
  return {{.parts = {R"({"d":[{"rows":[{"id":1,"s":"a\"}"},{"id":2}]},{"rows":null}]})", "1"}},
          {.parts = {"", R"({"schema":null,"payload":{"id":7}})"}},
          {.parts = {R"( {"\u0064":{"rows":{"id":1,"l":[1,{}]}}})", "k"}}};
}

void RunJson(const std::string&, const std::string& bytes) {
  RunRecord({.append = {.key = {{"id"}}}, .path = {"d", "rows"}}, bytes);
}

Inputs ValueSeeds() {
  return {{.parts = {"21.5", ""}},
          {.parts = {" ON\n\0"s, "k"}},
          {.parts = {"-9007199254740993e-3", ""}}};
}

void RunValue(const std::string&, const std::string& bytes) {
  RunRecord({.payload = PayloadKind::kValue}, bytes);
}

Inputs DebeziumSeeds() {
  const std::string row = R"({"type":"struct","field":"after","fields":[
      {"type":"int32","field":"id"}, {"type":"float","field":"f"}, {"type":"string","field":"s"},
      {"type":"int64","name":"io.debezium.time.MicroTime","field":"t"},
      {"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"d"},
      {"type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[],"field":"v"},
      {"type":"map","keys":{"type":"int32"},"values":{"type":"bytes"},"field":"m"},
      {"type":"map","keys":{"type":"string"},"values":{"type":"array","items":{"type":"boolean"}},"field":"n"}]})";
  const std::string event = R"({"op":"u","source":{},"after":{"id":1,"f":"NaN","t":5,"d":"7Sl5",
      "s":"__debezium_unavailable_value","v":{"scale":3,"value":"AJY="},"m":[[1,"AA=="]],"n":{"a":[true]}}})";
  return {{.parts = {R"({"schema":{"type":"struct","fields":[)" + row + R"(]},"payload":)" + event +
                         "}",
                     R"({"id":1})", R"({"id":0})"}},
          {.parts = {event, R"({"id":1})"}},
          {.parts = {R"({"op":"d","before":{"id":1}} {"op":"t"} {"ts_ms":1})", R"({"id":1})"}}};
}

void RunDebezium(const std::string&, const std::string& bytes) {
  RunRecord({.payload = PayloadKind::kDebezium}, bytes);
}

Inputs FramedSeeds() {
  return {{.parts = {R"({"type":"record","name":"a.R","fields":[
      {"name":"u","type":["null","long",{"type":"record","name":"S","fields":[{"name":"b","type":"boolean"}]}]},
      {"name":"e","type":{"type":"enum","name":"E","symbols":["X","Y"]}},
      {"name":"l","type":{"type":"array","items":"S"}}, {"name":"m","type":{"type":"map","values":"float"}},
      {"name":"d","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
      {"name":"t","type":{"type":"long","logicalType":"timestamp-nanos"}},
      {"name":"f","type":{"type":"fixed","name":"F","size":2}}]})",
                     "\4\1\2\4\1\0\0\2\2k\0\0\x80\x3F\0\4\xFF\1\x20zz"s}}};
}

// The parts are a registry's schema, and a value without its framing.
void RunFramed(const std::string&, const std::string& bytes) {
  ByteReader in(bytes);
  const auto layout = WithParseContext("the schema", [&] {
    return ingest::ValueLayout::OfAvro(avro::ParseSchema(ParseJson(in.Take(in.Varint())), {}));
  });
  avro::Decoder value(in.Take(in.Varint()));
  std::string row = R"({"value":)";
  layout.ReadAvro(value, row);
  input::CheckRows(nullptr, input::JsonInput::FromText(row + "}"),
                   {.json = {.schema = {{.name = "value", .type = layout.type()}}}});
}

// A protocol buffer's field that has a size.
std::string ProtoField(int number, const std::string& bytes) {
  std::string tag;
  AppendVarint(tag, (number * 8) + 2);
  return tag + Sized({bytes});
}

Inputs SparkplugSeeds() {
  const auto metric = [](const std::string& name, char type, const std::string& rest) {
    return ProtoField(2, ProtoField(1, name) + '\x20' + type + rest);
  };
  const std::string quality =
      ProtoField(9, ProtoField(1, "Quality") + ProtoField(2, "\x08\3\x18\0"s) + ProtoField(1, "p") +
                        ProtoField(2, ProtoField(9, "")));
  const std::string birth =
      "\x08\x7F\x18\0"s + metric("bdSeq", 4, "\x58\1") +
      metric("a", 1, "\x10\1\x50\xF4\1" + quality) +
      metric("b", 32, "\x10\2" + ProtoField(16, "\3\0\0\0\xA0"s)) +
      metric("c", 33, ProtoField(16, "x\0y\0"s)) +
      metric(
          "d", 16,
          ProtoField(17, ProtoField(2, "k") + "\x18\3" + ProtoField(4, ProtoField(1, "\x08\5")))) +
      metric("e", 19,
             ProtoField(18, metric("m", 9, "\x65\0\0\x80\x3F"s) +
                                ProtoField(3, ProtoField(1, "n") + "\x10\3\x18\1"))) +
      metric("f", 18, ProtoField(8, ProtoField(5, "name")) + ProtoField(16, "z"));
  const std::string data =
      "\x18\1"s + ProtoField(2, "\x10\1\x50\7") + ProtoField(2, "\x10\x09\x58\7");
  return {{.parts = {birth, data, metric("bdSeq", 4, "\x58\1")}}};
}

void RunSparkplug(const std::string&, const std::string& bytes) {
  ingest::Fragments messages;
  ByteReader in(bytes);
  for (const char* kind : {"NBIRTH", "NDATA", "NDEATH"})
    messages.push_back(
        {.topic = Format("spBv1.0/g/{}/n", kind), .json = std::string(in.Take(in.Varint()))});
  RunRoute({.payload = PayloadKind::kSparkplug}, messages);
}

}  // namespace

Targets PayloadTargets() {
  return {{"json", JsonSeeds, RunJson, Sized},
          {"value", ValueSeeds, RunValue, Sized},
          {"sparkplug", SparkplugSeeds, RunSparkplug, Sized},
          {"framed", FramedSeeds, RunFramed, Sized},
          {"debezium", DebeziumSeeds, RunDebezium, Sized}};
}

}  // namespace calve::fuzz
