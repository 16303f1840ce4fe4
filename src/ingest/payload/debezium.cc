#include <set>

#include "base/failure.h"
#include "base/time/calendar.h"
#include "ingest/payload/documents.h"
#include "ingest/payload/json_text.h"
#include "net/auth/crypto.h"

namespace calve::ingest {
namespace {

// What Debezium sends for a large value that an update did not change, in each type of column.
std::set<std::string, std::less<>> Placeholders() {
  const std::string text = "__debezium_unavailable_value";
  const std::string map = Format(R"({{"{0}":"{0}"}})", text);
  std::set<std::string, std::less<>> all = {map, QuoteJson(map),
                                            R"(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"])"};
  for (const std::string& form : {text, ToHex(text), net::ToBase64(text)})
    all.insert({QuoteJson(form), Format("[{}]", QuoteJson(form))});
  std::string numbers = "[";
  std::string dates = "[";
  for (const char c : text) {
    AddItem(numbers, std::to_string(c));
    AddItem(dates, QuoteJson(FormatDate(c)));
  }
  all.insert({numbers + "]", dates + "]"});
  return all;
}

// Heartbeats, the bounds of transactions and changes of schema have topics of their own, which a
// pattern may match too.
bool IsNotice(const Members& event) {
  const auto has = [&](std::string_view name) { return !ValueOf(event, name).empty(); };
  return (event.size() == 1 && has("ts_ms")) || (has("status") && has("event_count")) ||
         (has("source") && has("ddl"));
}

// Returns an object with those of the key's columns that the row has.
std::string KeyIn(std::string_view row, const Strings& key) {
  std::string object = "{";
  for (const auto& [name, value] : row.starts_with('{') ? MembersOf(row) : Members()) {
    const auto is_it = [text = Unquote(name)](const std::string& column) {
      return EqualsIgnoringCase(column, text);
    };
    if (value != "null" && std::ranges::any_of(key, is_it)) AddMember(object, name, value);
  }
  return object + "}";
}

std::string Flagged(std::string object, std::string_view flag) {
  object.pop_back();
  AddMember(object, QuoteJson(flag), "true");
  return object + "}\n";
}

class DebeziumPayload : public Payload {
 public:
  explicit DebeziumPayload(const PayloadContext& context) : context_(context) {}

  Fragments Decode(const Fragment& message) override {
    const std::string_view text = Trim(WithoutByteOrderMark(message.json));
    if (!HasSchemaId(message) && !text.starts_with('{') && !text.starts_with('[') && text != "null")
      RefuseOtherPayload(message, PayloadKind::kDebezium);
    const std::optional<Document> record_key = documents_.ReadKey(message);
    const Strings key = KeyColumnsFor(record_key);
    std::vector<Document> events = {{"null"}};
    if (!message.is_tombstone && text != "null") events = documents_.ReadValues(message);
    Fragments fragments;
    for (const Document& event : events) {
      const bool is_tombstone = event.json == "null";
      std::string rows = is_tombstone ? TombstoneRow(record_key, key)
                                      : RowsOf(event.json, message, key, record_key);
      if (rows.empty()) continue;
      std::string schema =
          is_tombstone ? SchemaFor(record_key.value(), "", key) : SchemaFor(event, "after", key);
      if (!fragments.empty() && fragments.back().schema == schema)
        fragments.back().json += rows;
      else
        fragments.push_back(WithRows(message, std::move(rows), std::move(schema)));
    }
    return fragments;
  }

 private:
  Strings KeyColumnsFor(const std::optional<Document>& record_key) const {
    Strings key = context_.route.append.key.columns;
    if (!key.empty() || !record_key || !record_key->json.starts_with('{')) return key;
    for (const auto& [name, value] : MembersOf(record_key->json)) key.push_back(Unquote(name));
    return key;
  }

  bool MayShareTable() const {
    const RouteConfig& route = context_.route;
    const Strings topics = route.kafka  ? route.kafka->topics
                           : route.mqtt ? route.mqtt->topics
                                        : Strings();
    return route.table.IsFixed() &&
           (topics.size() > 1 || Join(topics, "").find_first_of("^+#") != std::string::npos);
  }

  // Whether an object from KeyIn has a value for each column that the message does not supply.
  bool IsWhole(const std::string& object, const Strings& key) const {
    const auto is_in_row = [&](const std::string& name) {
      return !context_.route.HasMessageColumn(name);
    };
    return std::ssize(MembersOf(object)) == std::ranges::count_if(key, is_in_row);
  }

  // A delete event comes before each tombstone, but compacting the topic leaves only the tombstone.
  std::string TombstoneRow(const std::optional<Document>& record_key, const Strings& key) const {
    if (!record_key || key.empty()) return "";
    const std::string object = KeyIn(record_key->json, key);
    return IsWhole(object, key) ? Flagged(object, table::kDeletedColumn) : "";
  }

  std::string RowsOf(std::string_view json, const Fragment& message, const Strings& key,
                     const std::optional<Document>& record_key) const {
    const Members event = MembersOf(json);
    const std::string_view op = ValueOf(event, "op");
    if (op == R"("m")" || (op.empty() && IsNotice(event))) return "";
    if (op == R"("t")") {
      if (message.record.partitions <= 1 && !MayShareTable())
        return Flagged("{}", table::kTruncatedColumn);
      Fail(kInvalid,
           "the source's table was truncated, but several partitions or topics feed this one, so "
           "calve cannot tell which rows are gone; delete those yourself");
    }
    if (op.size() != 3 || !Contains("crud", op[1])) {
      Fail(
          kInvalid,
          "the message is no change event of Debezium, as its op is not c, r, u or d; for plain or "
          "flattened rows, set payload: {}",
          HasSchemaId(message) ? "avro" : "json");
    }
    const std::string_view after = ValueOf(event, "after");
    if (after.starts_with('"'))
      Fail(kInvalid,
           "the event has its row as text, as MongoDB's do; flatten it, and set payload: json");
    if (key.empty())
      Fail(kInvalid,
           "the event comes without a key that has fields; name the key's columns in key_columns");
    const std::string before = KeyIn(ValueOf(event, "before"), key);
    if (op[1] == 'd') {
      const std::string row = IsWhole(before, key) ? Flagged(before, table::kDeletedColumn)
                                                   : TombstoneRow(record_key, key);
      if (row.empty())
        Fail(kInvalid, "the delete event has no value for its key, {}", Join(key, ", "));
      return row;
    }
    // Only if the key is not the source's primary key can an update change it.
    const bool has_moved = op[1] == 'u' && IsWhole(before, key) && before != KeyIn(after, key);
    return (has_moved ? Flagged(before, table::kDeletedColumn) : "") +
           RowOf(after, has_moved ? before : OldKeyOf(message, key));
  }

  static std::string OldKeyOf(const Fragment& message, const Strings& key) {
    std::string old_key = "{}";
    if (const auto header = message.record.FindHeader("__debezium.oldkey"))
      FailureOf([&] { old_key = KeyIn(ObjectsIn(*header).at(0), key); });
    return old_key;
  }

  std::string RowOf(std::string_view after, const std::string& old_key) const {
    std::string row = "{";
    std::string unchanged = "[";
    for (const auto& [name, value] : MembersOf(after))
      placeholders_.contains(value) ? AddItem(unchanged, name) : AddMember(row, name, value);
    if (unchanged != "[") {
      AddMember(row, QuoteJson(table::kUnchangedColumn), unchanged + "]");
      if (old_key != "{}") AddMember(row, QuoteJson(table::kOldKeyColumn), old_key);
    }
    return row + "}\n";
  }

  std::string SchemaFor(const Document& document, std::string_view member, const Strings& key) {
    const std::string name =
        Format("{}\n{}\n{}", document.schema ? document.schema->id : "", member, Join(key, "\n"));
    if (std::optional<std::string> known = ids_.Find(name)) return *known;
    const std::string id = context_.schemas.Add({document.Columns(member), key});
    ids_.Put(name, id);
    return id;
  }

  const PayloadContext context_;
  const std::set<std::string, std::less<>> placeholders_ = Placeholders();
  Documents documents_{context_.route};
  LruCache<std::string> ids_{1000};
};

}  // namespace

std::unique_ptr<Payload> MakeDebeziumPayload(const PayloadContext& context) {
  return std::make_unique<DebeziumPayload>(context);
}

}  // namespace calve::ingest
