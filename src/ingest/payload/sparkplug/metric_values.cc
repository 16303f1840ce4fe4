#include "ingest/payload/sparkplug/metric_values.h"

#include "columns/typing/typing.h"
#include "ingest/payload/json_text.h"
#include "ingest/payload/payload.h"
#include "ingest/payload/value_layout.h"

namespace calve::ingest {
namespace {

using sparkplug::Metric;

constexpr int kGoodQuality = 192;

bool IsInteger(uint32_t type) { return type >= kInt8 && type <= kUInt64; }
int BytesOfInteger(uint32_t type) { return 1 << ((type - kInt8) % 4); }

// Encoders fill the bits above a negative number's width with ones or with zeros.
std::string IntegerJson(uint64_t bits, int field_bytes, uint32_t type) {
  if (type == kDateTime) return QuoteInstant(static_cast<int64_t>(bits));
  if (!IsInteger(type)) return std::to_string(bits);
  const int unused = 64 - (8 * std::min(BytesOfInteger(type), field_bytes));
  if (type >= kUInt8) return std::to_string(bits << unused >> unused);
  return std::to_string(static_cast<int64_t>(bits << unused) >> unused);
}

// Metrics, properties, cells and parameters have the same fields for single values.
template <class Holder>
std::string ScalarJson(const Holder& holder, uint32_t type) {
  if (holder.has_int_value()) return IntegerJson(holder.int_value(), 4, type);
  if (holder.has_long_value()) return IntegerJson(holder.long_value(), 8, type);
  if (holder.has_float_value()) return NumberText(holder.float_value());
  if (holder.has_double_value()) return NumberText(holder.double_value());
  if (holder.has_boolean_value()) return holder.boolean_value() ? "true" : "false";
  return holder.has_string_value() ? QuoteText(holder.string_value()) : "null";
}

std::string ArrayJson(std::string_view bytes, uint32_t type) {
  ByteReader in(bytes);
  std::string array = "[";
  if (type == kBooleanArray && !bytes.empty()) {
    const uint64_t count = in.Fixed<uint32_t>();
    const std::string_view bits = in.Take((count + 7) / 8);
    for (uint64_t i = 0; i < count; ++i)
      AddItem(array, ((bits[i / 8] << (i % 8)) & 0x80) != 0 ? "true" : "false");
    return array + "]";
  }
  const uint32_t element = type == kDateTimeArray ? kDateTime : type - kInt8Array + kInt8;
  while (!in.rest().empty()) {
    if (element == kStringType) {
      AddItem(array, QuoteText(in.Take(std::min(in.rest().find('\0'), in.rest().size()))));
      if (!in.rest().empty()) in.Take(1);
    } else if (element == kFloatType || element == kDoubleType) {
      AddItem(array, NumberText(element == kFloatType ? in.Fixed<float>() : in.Fixed<double>()));
    } else {
      uint64_t bits = 0;
      in.Take(IsInteger(element) ? BytesOfInteger(element) : 8)
          .copy(reinterpret_cast<char*>(&bits), sizeof bits);
      AddItem(array, IntegerJson(bits, 8, element));
    }
  }
  return array + "]";
}

std::string DataSetJson(const sparkplug::DataSet& set) {
  std::string columns = "[";
  std::string types = "[";
  std::string rows = "[";
  for (const std::string& name : set.columns()) AddItem(columns, QuoteText(name));
  for (const uint32_t type : set.types()) AddItem(types, QuoteText(NameOfType(type)));
  for (const sparkplug::Row& row : set.rows()) {
    if (row.cells_size() != set.types_size())
      Fail(kInvalid, "a data set's row does not fit its types");
    AddItem(rows, "[");
    for (int i = 0; i < row.cells_size(); ++i)
      AddItem(rows, ScalarJson(row.cells(i), set.types(i)));
    rows += ']';
  }
  return Format(R"({{"columns":{}],"types":{}],"rows":{}]}})", columns, types, rows);
}

std::string PropertiesJson(const sparkplug::PropertySet& set, std::string_view left_out = "") {
  if (set.keys_size() != set.values_size()) Fail(kInvalid, "a property has no key or no value");
  std::string object = "{";
  for (int i = 0; i < set.keys_size(); ++i) {
    if (!left_out.empty() && set.keys(i) == left_out) continue;
    const sparkplug::Property& property = set.values(i);
    std::string json = property.is_null() ? "null" : ScalarJson(property, property.type());
    if (property.has_set_value()) json = PropertiesJson(property.set_value());
    if (property.has_sets_value()) {
      json = "[";
      for (const auto& each : property.sets_value().sets()) AddItem(json, PropertiesJson(each));
      json += ']';
    }
    AddMember(object, QuoteText(set.keys(i)), json);
  }
  return object + "}";
}

std::string MetadataJson(const sparkplug::Metadata& metadata) {
  std::string object = "{";
  const auto add = [&](std::string_view name, bool is_there, const std::string& json) {
    if (is_there) AddMember(object, QuoteText(name), json);
  };
  add("is_multi_part", metadata.is_multi_part(), "true");
  add("content_type", metadata.has_content_type(), QuoteText(metadata.content_type()));
  add("size", metadata.has_size(), std::to_string(metadata.size()));
  add("seq", metadata.has_seq(), std::to_string(metadata.seq()));
  add("file_name", metadata.has_file_name(), QuoteText(metadata.file_name()));
  add("file_type", metadata.has_file_type(), QuoteText(metadata.file_type()));
  add("md5", metadata.has_md5(), QuoteText(metadata.md5()));
  add("description", metadata.has_description(), QuoteText(metadata.description()));
  return object + "}";
}

std::string ValueJson(const Metric& metric, uint32_t type, bool is_in_definition);

std::string TemplateJson(const sparkplug::Template& given, bool is_in_definition) {
  std::string parameters = "{";
  for (const sparkplug::Parameter& each : given.parameters())
    AddMember(parameters, QuoteText(each.name()), ScalarJson(each, each.type()));
  std::string object =
      Format(R"({{"template_ref":{},"version":{},"parameters":{}}})",
             QuoteText(given.template_ref()), QuoteText(given.version()), parameters);
  if (!given.is_definition() && !is_in_definition) return object + "}";
  std::string members = "{";
  for (const Metric& member : given.metrics()) {
    AddMember(members, QuoteText(member.name()),
              Format(R"({{"type":"{}","value":{}}})", NameOfType(member.datatype()),
                     ValueJson(member, member.datatype(), true)));
  }
  AddMember(object, R"("metrics")", members + "}");
  return object + "}";
}

std::string ValueJson(const Metric& metric, uint32_t type, bool is_in_definition) {
  if (metric.is_null()) return "null";
  if (metric.has_dataset_value()) return DataSetJson(metric.dataset_value());
  if (metric.has_template_value()) return TemplateJson(metric.template_value(), is_in_definition);
  if (metric.has_extension_value()) return QuoteText(ToHex(metric.extension_value()));
  if (!metric.has_bytes_value()) return ScalarJson(metric, type);
  if (type >= kInt8Array && type <= kDateTimeArray) return ArrayJson(metric.bytes_value(), type);
  return QuoteText(ToHex(metric.bytes_value()));
}

}  // namespace

std::string NameOfType(uint32_t type) {
  static const Strings kNames = Split(
      "Unknown Int8 Int16 Int32 Int64 UInt8 UInt16 UInt32 UInt64 Float Double Boolean String "
      "DateTime Text UUID DataSet Bytes File Template PropertySet PropertySetList",
      ' ');
  if (type < kInt8Array) return kNames[type];
  return type <= kDateTimeArray ? kNames[type - kInt8Array + kInt8] + "Array"
                                : std::to_string(type);
}

uint32_t EvidentTypeOf(const Metric& metric) {
  return metric.has_float_value()      ? kFloatType
         : metric.has_double_value()   ? kDoubleType
         : metric.has_boolean_value()  ? kBooleanType
         : metric.has_string_value()   ? kStringType
         : metric.has_dataset_value()  ? kDataSet
         : metric.has_template_value() ? kTemplate
                                       : kUnknownType;
}

bool CanHaveType(const Metric& metric, uint32_t type) {
  if (metric.is_null() || metric.value_case() == Metric::VALUE_NOT_SET ||
      metric.has_extension_value())
    return true;
  if (metric.has_int_value() || metric.has_long_value())
    return IsInteger(type) || type == kDateTime;
  if (metric.has_bytes_value()) return type == kBytes || type == kFile || type >= kInt8Array;
  if (metric.has_string_value()) return type == kStringType || type == kText || type == kUuidType;
  if (metric.has_float_value() || metric.has_double_value())
    return type == kFloatType || type == kDoubleType;
  return type == EvidentTypeOf(metric);
}

MetricValues ValuesOf(const Metric& metric, uint32_t type) {
  MetricValues values{.quality = std::to_string(kGoodQuality)};
  const std::string json = ValueJson(metric, type, false);
  if (json == "true" || json == "false") {
    values.value = json == "true" ? "1" : "0";
  } else if (json[0] == '"' || json == "null") {
    values.text = json;
    if (type == kDateTime && metric.has_long_value() && !metric.is_null() &&
        metric.long_value() >> 53 == 0)
      values.value = std::to_string(metric.long_value());
  } else if (IsNull(columns::FitNumber(json, Primitive(TypeId::kDouble)))) {
    values.text = QuoteText(json);
  } else {
    values.value = json;
  }
  if (!metric.has_properties() && !metric.has_metadata()) return values;

  const sparkplug::PropertySet& set = metric.properties();
  const auto quality = std::ranges::find(set.keys(), "Quality") - set.keys().begin();
  const bool has_code = quality < set.values_size() && set.values(quality).has_int_value();
  if (quality < set.keys_size())
    values.quality = has_code ? ScalarJson(set.values(quality), kInt32) : "null";
  std::string properties = PropertiesJson(set, has_code ? "Quality" : "");
  properties.pop_back();
  if (metric.has_metadata())
    AddMember(properties, R"("metadata")", MetadataJson(metric.metadata()));
  if (properties != "{") values.properties = QuoteText(properties + "}");
  return values;
}

}  // namespace calve::ingest
