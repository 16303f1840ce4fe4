#include "sql/duckdb/variant/vectors.h"

#include <duckdb/function/scalar/variant_utils.hpp>

#include "columns/column_builder.h"
#include "columns/variant/variants.h"

namespace calve::sql {
namespace {

using duck::FlatVector;
using duck::idx_t;
using duck::VariantUtils;
using duck::VariantVector;
using Tag = duck::VariantLogicalType;

// DuckDB's type for each of Variant::Kind.
constexpr std::array kTags = {Tag::VARIANT_NULL,
                              Tag::BOOL_TRUE,
                              Tag::BOOL_FALSE,
                              Tag::INT8,
                              Tag::INT16,
                              Tag::INT32,
                              Tag::INT64,
                              Tag::DOUBLE,
                              Tag::DECIMAL,
                              Tag::DECIMAL,
                              Tag::DECIMAL,
                              Tag::DATE,
                              Tag::TIMESTAMP_MICROS_TZ,
                              Tag::TIMESTAMP_MICROS,
                              Tag::FLOAT,
                              Tag::BLOB,
                              Tag::VARCHAR,
                              Tag::TIME_MICROS,
                              Tag::TIMESTAMP_NANOS,
                              Tag::TIMESTAMP_NANOS,
                              Tag::UUID,
                              Tag::OBJECT,
                              Tag::ARRAY};

// DuckDB has no nanoseconds with a zone. It copies a variant's bytes whole, so these after the
// number let an UPDATE keep the type.
constexpr std::string_view kZoneMark =
    "\xFF"
    "calve:utc";
// DuckDB flips a UUID's first bit.
constexpr Int128 kUuidFlip = Int128{1} << 127;

template <class T>
void CopyTo(duck::Vector& vector, const std::vector<T>& values) {
  std::ranges::copy(values, FlatVector::GetData<T>(vector));
}

// Each of DuckDB's variants has lists of keys, of children and of values, and a string of bytes.
// Positions in them count from the row's start.
class Importer {
 public:
  explicit Importer(duck::Vector& out) : out_(out) {}

  void AddRow(const std::optional<Variant>& variant, idx_t row) {
    starts_ = {keys_.size(), children_.size(), tags_.size()};
    data_.clear();
    if (variant) {
      variant->Validate();
      Add(*variant);
    }
    const std::array ends = {keys_.size(), children_.size(), tags_.size()};
    for (size_t i = 0; i < ends.size(); ++i)
      FlatVector::GetData<duck::list_entry_t>(ListAt(i))[row] = {starts_[i], ends[i] - starts_[i]};
    duck::Vector& blobs = VariantVector::GetData(out_);
    FlatVector::GetData<duck::string_t>(blobs)[row] =
        duck::StringVector::AddStringOrBlob(blobs, data_.data(), data_.size());
    if (!variant) FlatVector::SetNull(out_, row, true);
  }

  void Finish() {
    for (size_t i = 0; const size_t size : {keys_.size(), children_.size(), tags_.size()}) {
      duck::ListVector::Reserve(ListAt(i), size);
      duck::ListVector::SetListSize(ListAt(i++), size);
    }
    duck::Vector& keys = duck::ListVector::GetEntry(ListAt(kKeys));
    for (size_t i = 0; const std::string_view key : keys_)
      FlatVector::GetData<duck::string_t>(keys)[i++] =
          duck::StringVector::AddStringOrBlob(keys, key.data(), key.size());
    duck::Vector& key_positions = VariantVector::GetChildrenKeysIndex(out_);
    auto* value_positions =
        FlatVector::GetData<uint32_t>(VariantVector::GetChildrenValuesIndex(out_));
    for (size_t i = 0; i < children_.size(); ++i) {
      FlatVector::GetData<uint32_t>(key_positions)[i] = children_[i].key.value_or(0);
      if (!children_[i].key) FlatVector::Validity(key_positions).SetInvalid(i);
      value_positions[i] = children_[i].value;
    }
    CopyTo(VariantVector::GetValuesTypeId(out_), tags_);
    CopyTo(VariantVector::GetValuesByteOffset(out_), offsets_);
  }

 private:
  enum List { kKeys, kChildren, kValues };
  struct Child {
    std::optional<uint32_t> key;
    uint32_t value = 0;
  };

  duck::Vector& ListAt(size_t list) { return *duck::StructVector::GetEntries(out_)[list]; }

  void Add(const Variant& variant) {
    const Variant::Kind kind = variant.kind();
    tags_.push_back(static_cast<uint8_t>(kTags[kind]));
    offsets_.push_back(static_cast<uint32_t>(data_.size()));
    if (variant.IsNested()) return AddNested(variant);
    if (kTags[kind] == Tag::DECIMAL) return AddDecimal(variant);
    if (kind == Variant::kString || kind == Variant::kBinary)
      AppendVarint(data_, variant.payload().size());
    if (kind == Variant::kUuid)
      data_ += BytesOf(LoadBigEndian(variant.payload()) ^ kUuidFlip);
    else
      data_ += variant.payload();
    if (kind == Variant::kTimestampTzNs) data_ += kZoneMark;
  }

  void AddDecimal(const Variant& decimal) {
    const Int128 unscaled = decimal.integer();
    for (size_t bytes = 4; const int digits : {9, 18, kMostDecimalDigits}) {
      if (bytes >= decimal.payload().size() && digits >= decimal.scale() &&
          InRange(unscaled, Decimal(digits, 0))) {
        AppendVarint(data_, digits);
        AppendVarint(data_, decimal.scale());
        data_ += BytesOf(unscaled).substr(0, bytes);
        return;
      }
      bytes *= 2;
    }
  }

  void AddNested(const Variant& variant) {
    size_t next = children_.size();
    AppendVarint(data_, variant.size());
    if (variant.size() > 0) AppendVarint(data_, next - starts_[kChildren]);
    children_.resize(next + variant.size());
    variant.ForEach([&](uint32_t id, const Variant& child) {
      if (variant.kind() == Variant::kObject) {
        children_[next].key = static_cast<uint32_t>(keys_.size() - starts_[kKeys]);
        keys_.push_back(variant.keys()[id]);
      }
      children_[next++].value = static_cast<uint32_t>(tags_.size() - starts_[kValues]);
      Add(child);
    });
  }

  duck::Vector& out_;
  std::array<size_t, 3> starts_{};
  std::vector<std::string_view> keys_;
  std::vector<Child> children_;
  std::vector<uint8_t> tags_;
  std::vector<uint32_t> offsets_;
  std::string data_;
};

class Exporter {
 public:
  Exporter(duck::Vector& variants, idx_t count) : in_(Unify(variants, count, format_)) {}

  bool Has(idx_t row) const { return in_.RowIsValid(row); }
  bool HasValue(idx_t row) const { return Has(row) && in_.GetTypeId(row, 0) != Tag::VARIANT_NULL; }

  // Returns the position of an array's element among the row's values, unless it is missing or
  // null.
  std::optional<uint32_t> ElementOf(idx_t row, uint32_t position) const {
    if (!Has(row) || in_.GetTypeId(row, 0) != Tag::ARRAY) return std::nullopt;
    const duck::VariantNestedData array = VariantUtils::DecodeNestedData(in_, row, 0);
    if (position >= array.child_count) return std::nullopt;
    const uint32_t element = in_.GetValuesIndex(row, array.children_idx + position);
    return in_.GetTypeId(row, element) != Tag::VARIANT_NULL ? std::optional(element) : std::nullopt;
  }

  std::string TextOf(idx_t row, bool as_json) {
    if (as_json || VariantUtils::IsNestedType(in_, row, 0))
      return JoinedVariant(Build(row).Joined()).value.ToJson();
    if (in_.GetTypeId(row, 0) == Tag::VARCHAR)
      return VariantUtils::DecodeStringData(in_, row, 0).GetString();
    return VariantUtils::ConvertVariantToValue(in_, row, 0).ToString();
  }

  VariantBuilder& Build(idx_t row, uint32_t value = 0) {
    out_.Clear();
    Add(row, value);
    if (const auto& key = out_.repeated_key())
      Fail(kInvalid, "a variant has the key '{}' twice", *key);
    return out_;
  }

 private:
  static const duck::RecursiveUnifiedVectorFormat& Unify(
      duck::Vector& variants, idx_t count, duck::RecursiveUnifiedVectorFormat& format) {
    duck::Vector::RecursiveToUnifiedFormat(variants, count, format);
    return format;
  }

  void Add(idx_t row, uint32_t value) {
    const Tag tag = in_.GetTypeId(row, value);
    if (tag == Tag::OBJECT || tag == Tag::ARRAY) return AddNested(row, value, tag == Tag::OBJECT);
    const duck::string_t& data = in_.GetData(row);
    ByteReader in(
        std::string_view(data.GetData(), data.GetSize()).substr(in_.GetByteOffset(row, value)));
    // Parquet has no type for an interval, an infinite date and the like.
    if (!AddNumber(tag, in) && !AddTime(tag, in) && !AddBytes(tag, in))
      out_.AddString(VariantUtils::ConvertVariantToValue(in_, row, value).ToString());
  }

  void AddNested(idx_t row, uint32_t value, bool is_object) {
    const duck::VariantNestedData nested = VariantUtils::DecodeNestedData(in_, row, value);
    out_.Begin();
    for (idx_t i = nested.children_idx; i < idx_t{nested.children_idx} + nested.child_count; ++i) {
      if (is_object) {
        const duck::string_t& key = in_.GetKey(row, in_.GetKeysIndex(row, i));
        out_.Key({key.GetData(), key.GetSize()});
      } else {
        out_.Item();
      }
      Add(row, in_.GetValuesIndex(row, i));
    }
    is_object ? out_.EndObject() : out_.EndArray();
  }

  static Variant::Kind KindOf(Tag tag) {
    return static_cast<Variant::Kind>(std::ranges::find(kTags, tag) - kTags.begin());
  }

  static Int128 Integer(std::string_view bytes, bool is_signed) {
    Int128 number = is_signed && (bytes.back() & 0x80) != 0 ? -1 : 0;
    std::memcpy(&number, bytes.data(), bytes.size());
    return number;
  }

  bool AddNumber(Tag tag, ByteReader in) {
    const auto size_after = [&](Tag first) {
      return size_t{1} << (static_cast<int>(tag) - static_cast<int>(first));
    };
    if (tag <= Tag::INT64) {
      out_.AddPrimitive(KindOf(tag), in.Take(tag < Tag::INT8 ? 0 : size_after(Tag::INT8)));
    } else if (tag <= Tag::UINT128) {
      const Int128 number =
          Integer(in.Take(size_after(tag == Tag::INT128 ? Tag::INT8 : Tag::UINT8)), false);
      if ((tag == Tag::UINT128 && number < 0) || !InRange(number, Decimal(kMostDecimalDigits, 0)))
        return false;
      number == static_cast<int64_t>(number) ? out_.AddLong(static_cast<int64_t>(number))
                                             : out_.AddDecimal(number, kMostDecimalDigits, 0);
    } else if (tag <= Tag::DOUBLE) {
      out_.AddPrimitive(KindOf(tag), in.Take(tag == Tag::FLOAT ? sizeof(float) : sizeof(double)));
    } else if (tag == Tag::DECIMAL) {
      const auto digits = static_cast<int>(in.Varint());
      const auto scale = static_cast<int>(in.Varint());
      out_.AddDecimal(Integer(in.Take(digits <= 4    ? 2
                                      : digits <= 9  ? 4
                                      : digits <= 18 ? 8
                                                     : 16),
                              true),
                      digits, scale);
    }
    return tag <= Tag::DECIMAL;
  }

  bool AddTime(Tag tag, ByteReader in) {
    if (tag < Tag::DATE || tag > Tag::TIMESTAMP_MICROS_TZ || tag == Tag::TIME_NANOS ||
        tag == Tag::TIME_MICROS_TZ)
      return false;
    const size_t bytes = tag == Tag::DATE ? sizeof(int32_t) : sizeof(int64_t);
    const Int128 ticks = Integer(in.Take(bytes), true) * (tag == Tag::TIMESTAMP_SEC     ? 1'000'000
                                                          : tag == Tag::TIMESTAMP_MILIS ? 1000
                                                                                        : 1);
    const Int128 infinity = tag == Tag::DATE ? INT32_MAX : INT64_MAX;
    if (ticks >= infinity || ticks <= -infinity ||
        (tag == Tag::TIME_MICROS && !InRange(ticks, Primitive(TypeId::kTime))))
      return false;
    Variant::Kind kind = tag == Tag::TIMESTAMP_SEC || tag == Tag::TIMESTAMP_MILIS
                             ? Variant::kTimestamp
                             : KindOf(tag);
    if (tag == Tag::TIMESTAMP_NANOS && !in.rest().starts_with(kZoneMark))
      kind = Variant::kTimestampNs;
    out_.AddPrimitive(kind, BytesOf(ticks).substr(0, bytes));
    return true;
  }

  bool AddBytes(Tag tag, ByteReader in) {
    if (tag == Tag::VARCHAR) out_.AddString(in.Take(in.Varint()));
    if (tag == Tag::BLOB) out_.AddPrimitive(Variant::kBinary, in.Take(in.Varint()));
    if (tag == Tag::UUID)
      out_.AddPrimitive(Variant::kUuid,
                        BigEndianBytes(in.Fixed<Int128>() ^ kUuidFlip, sizeof(Int128)));
    return tag >= Tag::VARCHAR && tag <= Tag::UUID;
  }

  duck::RecursiveUnifiedVectorFormat format_;
  const duck::UnifiedVariantVectorData in_;
  VariantBuilder out_;
};

}  // namespace

void ImportVariants(const arrow::ArrayData& column, int64_t first, int64_t count,
                    duck::Vector& out) {
  Importer importer(out);
  columns::Variants variants(column);
  for (int64_t i = 0; i < count; ++i)
    importer.AddRow(
        columns::IsValid(column, first + i) ? std::optional(variants[first + i]) : std::nullopt, i);
  importer.Finish();
}

void ExportVariants(duck::Vector& variants, idx_t count, duck::Vector& out) {
  Exporter exporter(variants, count);
  for (idx_t row = 0; row < count; ++row) {
    if (!exporter.Has(row)) {
      FlatVector::SetNull(out, row, true);
      continue;
    }
    VariantBuilder& variant = exporter.Build(row);
    for (size_t i = 0; const std::string_view bytes : {variant.metadata(), variant.value()}) {
      duck::Vector& part = *duck::StructVector::GetEntries(out)[i++];
      FlatVector::GetData<duck::string_t>(part)[row] =
          duck::StringVector::AddStringOrBlob(part, bytes.data(), bytes.size());
    }
  }
}

Value ExportVariant(const duck::Value& variant) {
  if (variant.IsNull()) return {};
  duck::Vector vector(variant);
  return Exporter(vector, 1).Build(0).Joined();
}

void ToTexts(duck::Vector& variants, idx_t count, duck::Vector& out) {
  const bool as_json = out.GetType().IsJSONType();
  Exporter exporter(variants, count);
  for (idx_t row = 0; row < count; ++row) {
    if (exporter.HasValue(row))
      FlatVector::GetData<duck::string_t>(out)[row] =
          duck::StringVector::AddString(out, exporter.TextOf(row, as_json));
    else
      FlatVector::SetNull(out, row, true);
  }
}

void ExtractElements(duck::Vector& variants, idx_t count, uint32_t position, duck::Vector& out) {
  Exporter exporter(variants, count);
  columns::ColumnBuilder elements({.type = Primitive(TypeId::kVariant)});
  for (idx_t row = 0; row < count; ++row) {
    const std::optional<uint32_t> element = exporter.ElementOf(row, position);
    element ? elements.Add(exporter.Build(row, *element).Joined()) : elements.AddNull();
  }
  ImportVariants(*elements.Finish(), 0, static_cast<int64_t>(count), out);
}

}  // namespace calve::sql
