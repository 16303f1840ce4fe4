#include "ingest/spool/records.h"

#include <memory>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/compression.h"
#include "base/file.h"
#include "storage/location.h"

namespace calve::ingest {
namespace {

// JSON never contains the first byte, so the search for the next record is quick.
constexpr std::string_view kMagic =
    "\xFF"
    "CL";
constexpr char kFormat1 = 'V';

struct Header {
  std::array<char, 3> magic = {kMagic[0], kMagic[1], kMagic[2]};
  char format = '2';
  uint32_t size = 0;
  uint32_t body_checksum = 0;
  uint32_t own_checksum = 0;

  uint32_t Checksum(uint32_t salt) const {
    return Crc32(BytesOf(*this).substr(0, offsetof(Header, own_checksum))) ^ salt;
  }
};

std::optional<Header> HeaderOf(std::string_view bytes, uint32_t salt) {
  if (bytes.size() < sizeof(Header)) return std::nullopt;
  const auto header = Load<Header>(bytes.data());
  return header.own_checksum == header.Checksum(salt) ? std::optional(header) : std::nullopt;
}

std::optional<std::string_view> BodyOf(std::string_view bytes, uint32_t salt) {
  const std::optional<Header> header = HeaderOf(bytes, salt);
  if (!header) return std::nullopt;
  const std::string_view body = bytes.substr(sizeof(Header), header->size);
  return body.size() == header->size && Crc32(body) == header->body_checksum ? std::optional(body)
                                                                             : std::nullopt;
}

// A whole record with a wrong checksum may have been acknowledged, so it does not count as torn.
bool LooksTorn(std::string_view tail, uint32_t salt) {
  const std::optional<Header> header = HeaderOf(tail, salt);
  return header ? header->size > tail.size() - sizeof(Header)
                : tail.size() < sizeof(Header) ||
                      tail.find_first_not_of('\0') == std::string_view::npos;
}

// Calls `number` or `text` with each stored member of a fragment, in the order of the file format.
template <class P, class Number, class Text>
void VisitMembers(P& fragment, char format, const Number& number, const Text& text) {
  number(fragment.is_key);
  number(fragment.checksum);
  number(fragment.arrived_ms);
  number(fragment.is_damaged);
  number(fragment.rows);
  number(fragment.origin);
  for (auto* member :
       {&fragment.tag, &fragment.topic, &fragment.table, &fragment.fault, &fragment.json})
    text(*member);
  if (format == kFormat1) return;
  text(fragment.schema);
  text(fragment.awaited_node);
  number(fragment.is_tombstone);
  number(fragment.has_message_columns);
  auto& record = fragment.record;
  number(record.partitions);
  if (record.partitions == 0) return;
  number(record.partition);
  number(record.offset);
  number(record.time_ms);
  number(record.has_key);
  text(record.key);
  text(record.packed_headers);
}

void ReadFragments(std::string_view body, char format, int64_t position, Fragments& fragments) {
  for (ByteReader in(body); !in.rest().empty();) {
    VisitMembers(
        fragments.emplace_back(Fragment{.position = position++}), format,
        [&]<class T>(T& number) { number = static_cast<T>(in.Varint()); },
        [&](std::string& text) { text = in.Take(in.Varint()); });
    CheckCounts({fragments.back().rows, fragments.back().arrived_ms});
  }
}

}  // namespace

// Each name and value comes after its size. A value's size counts from 1, and 0 stands for null.
void RecordFields::SetHeaders(const Headers& all) {
  packed_headers.clear();
  for (const auto& [name, value] : all) {
    AppendVarint(packed_headers, name.size());
    packed_headers += name;
    AppendVarint(packed_headers, value ? value->size() + 1 : 0);
    packed_headers += value.value_or("");
  }
}

RecordFields::Headers RecordFields::headers() const {
  Headers all;
  for (ByteReader in(packed_headers); !in.rest().empty();) {
    auto& [name, value] = all.emplace_back(in.Take(in.Varint()), std::nullopt);
    if (const uint64_t size = in.Varint(); size > 0) value = in.Take(size - 1);
  }
  return all;
}

std::optional<std::string_view> RecordFields::FindHeader(std::string_view name) const {
  std::optional<std::string_view> last;
  for (const auto& [own, value] : headers()) {
    if (own == name) last = value;
  }
  return last;
}

int64_t RowsIn(const Fragments& fragments) {
  int64_t rows = 0;
  for (const Fragment& fragment : fragments) rows += fragment.rows;
  return rows;
}

void AppendRecord(const Fragments& message, std::string_view file_name, std::string& out) {
  const size_t start = out.size();
  out.resize(start + sizeof(Header));
  for (const Fragment& fragment : message) {
    VisitMembers(
        fragment, Header().format,
        [&](auto number) { AppendVarint(out, static_cast<uint64_t>(number)); },
        [&](const std::string& text) {
          AppendVarint(out, text.size());
          out += text;
        });
  }
  const std::string_view body = std::string_view(out).substr(start + sizeof(Header));
  Header header{.size = static_cast<uint32_t>(body.size()), .body_checksum = Crc32(body)};
  header.own_checksum = header.Checksum(Crc32(file_name));
  out.replace(start, sizeof header, BytesOf(header));
}

Records ReadRecords(const std::string& path) {
  const File file = File::ForReading(path);
  const size_t size = file.Size();
  const auto contents = std::make_unique_for_overwrite<char[]>(size);
  const std::string_view bytes(contents.get(), file.Read({contents.get(), size}));
  const uint32_t salt = Crc32(storage::BaseName(path));
  Records records;
  for (size_t at = 0; at < bytes.size();) {
    const auto position = static_cast<int64_t>(at);
    if (const auto body = BodyOf(bytes.substr(at), salt)) {
      const char format = bytes[at + offsetof(Header, format)];
      WithParseContext(path, [&] { ReadFragments(*body, format, position, records.fragments); });
      at += sizeof(Header) + body->size();
      continue;
    }
    size_t end = at;
    do {
      end = std::min(bytes.find(kMagic, end + 1), bytes.size());
    } while (end < bytes.size() && !HeaderOf(bytes.substr(end), salt));
    if (end == bytes.size() && LooksTorn(bytes.substr(at), salt)) records.torn_from = position;
    records.fragments.push_back(
        {.fault = Format("{} is damaged: {} bytes from offset {} are no whole record", path,
                         end - at, at),
         .is_damaged = true,
         .json = std::string(bytes.substr(at, end - at)),
         .position = position});
    at = end;
  }
  return records;
}

}  // namespace calve::ingest
