// The files of a table. Each input takes the place of one in a sample table.

#include <arrow/adapters/orc/adapter.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/writer.h>

#include "base/arrow_status.h"
#include "base/compression.h"
#include "columns/arrow_types.h"
#include "files/positions.h"
#include "format/manifest/avro.h"
#include "format/manifest/manifest_reader.h"
#include "format/metadata_json.h"
#include "input/json/append.h"
#include "inspect/inspect.h"
#include "lake.h"
#include "maintain/maintain.h"
#include "target.h"

namespace calve::fuzz {
namespace {

constexpr std::string_view kSync = "0123456789abcdef";

Inputs SamplesEnding(std::string_view ending,
                     const std::function<Strings(const std::string&)>& unpack) {
  Inputs inputs;
  for (const auto& [file, bytes] : Lake::Samples()) {
    if (file.ends_with(ending)) inputs.push_back({file, unpack(*bytes)});
  }
  return inputs;
}

// One of the things that users do with a table.
void Use(Catalog& catalog, const Table& table, size_t way) {
  const Filter filter = expr::ParseFilter(SampleFilters()[way % 3]);
  const auto read = [&](const table::ScanOptions& options) {
    const table::Scan scan(table, options);
    Consume({scan.columns(), scan.Read().next});
  };
  switch (way / 3 % 10) {
    case 0:
      Consume(inspect::DescribeTable(table, maintain::MaintenanceAdvice(table)));
      Consume(inspect::ListHistory(table));
      break;
    case 1:
      Consume(inspect::ListFiles(table::Scan(table, {})));
      table::Scan(table, {}).Count();
      break;
    case 2:
      input::AppendRows(catalog, table.name, input::JsonInput::FromText(SampleRows(50, 2)),
                        {.json = {.evolve = way % 3 == 0}, .write_key = "second"});
      break;
    case 3:
      table::CommitChange(catalog, table.name,
                          table::PlanDelete(catalog, table.name, filter, true, ""), {});
      break;
    case 4:
      Consume(maintain::Maintain(catalog, table.name, {}));
      break;
    case 5:
      read({.only_appended = true});
      break;
    case 6:
      read({.columns = {"*", "_row_id", "_pos"}});
      break;
    default:
      read({.filter = filter});
  }
}

void RunInTable(const std::string& file, const std::string& bytes) {
  const Lake lake;
  lake.storage->Replace(file, bytes);
  const Table table = lake.catalog->LoadTable(Lake::Name(Split(file, '/')[3]));
  Use(*lake.catalog, table, Pick(bytes, 30));
}

Inputs MetadataSeeds() {
  Inputs inputs;
  for (const char* name : {"v1", "v2", "v3", "keyed"}) {
    const std::string file = Lake().catalog->LoadTable(Lake::Name(name)).metadata_location;
    inputs.push_back({file, {*Lake::Samples().at(file)}});
  }
  return inputs;
}

void RunMetadata(const std::string& file, const std::string& bytes) {
  const TableMetadata read = WithParseContext(file, [&] { return ParseMetadata(bytes); });
  const std::string written = SerializeMetadata(read);
  try {
    ParseMetadata(written);
  } catch (const Error& error) {
    Require(false, Format("what was written back does not parse: {}", error.what()));
  }
  RunInTable(file, bytes);
}

std::string PackMetadata(const Strings& parts) {
  return Pick(parts[0], 16) == 0 ? Compress({Codec::kGzip}, parts[0]) : parts[0];
}

// The schema, and then each record.
Strings UnpackAvro(const std::string& bytes) {
  const avro::Reader reader(bytes);
  Strings parts = {reader.metadata().at("avro.schema")};
  reader.ForEach([&](avro::Decoder& in) {
    const std::string_view before = in.rest();
    in.Skip(reader.schema());
    parts.emplace_back(before.substr(0, before.size() - in.rest().size()));
  });
  return parts;
}

std::string PackAvro(const Strings& parts) {
  const std::string block = Join({parts.begin() + 1, parts.end()}, "");
  const size_t codec = Pick(block, 4);
  avro::Encoder out{"Obj\x01\x04"};
  out.Bytes("avro.schema");
  out.Bytes(parts[0]);
  out.Bytes("avro.codec");
  out.Bytes(std::array{"null", "deflate", "zstandard", "snappy"}[codec]);
  out.Integer(0);
  out.bytes += kSync;
  out.Integer(std::ssize(parts) - 1);
  if (codec == 0) out.Bytes(block);
  if (codec == 1) out.Bytes(Deflate(block));
  if (codec == 2) out.Bytes(Compress({Codec::kZstd}, block));
  if (codec == 3) out.Bytes(Compress({Codec::kSnappy}, block) + BigEndianBytes(Crc32(block), 4));
  return out.bytes.append(kSync);
}

Inputs ManifestSeeds(bool lists) {
  Inputs inputs;
  for (const char* name : {"v1", "v2", "v3", "keyed"}) {
    const Table table = Lake().catalog->LoadTable(Lake::Name(name));
    const std::string& list = table.metadata->CurrentSnapshot()->manifest_list;
    if (lists) inputs.push_back({list, UnpackAvro(table.storage->Read(list))});
    for (const ManifestFile& manifest : ParseManifestList(table.storage->Read(list))) {
      if (!lists) inputs.push_back({manifest.path, UnpackAvro(table.storage->Read(manifest.path))});
    }
  }
  return inputs;
}

void RunAvro(const std::string& file, const std::string& bytes) {
  WithParseContext(file, [&] { UnpackAvro(bytes); });
}

// Arrays, runs and bitsets, under one key and several.
Inputs VectorSeeds() {
  Inputs inputs;
  for (const auto& [count, step] : {std::pair<uint64_t, uint64_t>{9, 3},
                                    {300, 1},
                                    {4100, 2},
                                    {6, 40'000},
                                    {4, 3'000'000'000}}) {
    files::Positions positions;
    for (uint64_t i = 0; i < count; ++i) positions.add((i * step) + (i / 100));
    positions.runOptimize();
    std::string bytes(positions.getSizeInBytes(), 0);
    positions.write(bytes.data());
    inputs.push_back({"/vector.puffin", {bytes}});
  }
  return inputs;
}

std::string PackVector(const Strings& parts) {
  const std::string body = std::string(files::kDeletionVectorMagic) + parts[0];
  return "PFA1" + BigEndianBytes(body.size(), 4) + body + BigEndianBytes(Crc32(body), 4);
}

void RunVector(const std::string& file, const std::string& bytes) {
  const files::ReadContext context(Lake::Wide().metadata, {}, Lake::Wide().storage);
  context.storage->Replace(file, bytes);
  const DataFile vector{.content = Content::kPositionDeletes,
                        .path = file,
                        .content_offset = 4,
                        .content_size = std::ssize(bytes) - 4};
  files::Positions positions =
      files::DeleteLoader(context).PositionsOf({}, {std::make_shared<DataFile>(vector)});
  files::ReadRequest request;
  files::SkipPositions(positions, request);
  Mask mask(500, 1);
  if (request.drop_deleted) request.drop_deleted(2, nullptr, mask);
  for (uint64_t row = 0; row < mask.size(); ++row)
    Require(positions.contains(row + 2) == (mask[row] == 0), "it is unclear what is deleted");
  positions |= files::Positions{1, 77, 70'000};
  context.storage->Delete(
      files::WriteDeletes({}, positions, *context.table, *context.storage, *Lake::Wide().runtime)
          .path);
}

// The pages and their indexes, and the footer.
Strings UnpackParquet(const std::string& bytes) {
  const size_t length = Load<uint32_t>(&bytes[bytes.size() - 8]);
  const size_t start = bytes.size() - 8 - length;
  return {bytes.substr(0, start), bytes.substr(start, length)};
}

std::string PackParquet(const Strings& parts) {
  return Format("{}{}{}PAR1", parts[0], parts[1], BytesOf(static_cast<uint32_t>(parts[1].size())));
}

// Without checksums, and nearly always without compression.
std::string WriteWithArrow(const Batch& rows, const Field& field,
                           ::parquet::Encoding::type encoding, size_t variant) {
  using Codecs = ::parquet::Compression;
  constexpr std::array kCodecs = {Codecs::SNAPPY, Codecs::GZIP, Codecs::ZSTD, Codecs::LZ4};
  ::parquet::WriterProperties::Builder options;
  options.max_row_group_length(30)->write_batch_size(8)->data_pagesize(40);
  options.enable_write_page_index();
  if (encoding != ::parquet::Encoding::RLE_DICTIONARY)
    options.disable_dictionary()->encoding(encoding);
  if (variant % 2 == 0) options.data_page_version(::parquet::ParquetDataPageVersion::V2);
  if (variant % 3 == 0) options.enable_store_decimal_as_integer();
  if (variant % 7 == 0) options.compression(kCodecs[variant % 4]);
  ::parquet::ArrowWriterProperties::Builder spelling;
  if (variant % 3 == 1) spelling.enable_deprecated_int96_timestamps();
  const auto batch = columns::ToRecordBatch(rows, columns::ToArrowSchema({field}));
  const auto out = Unwrap(arrow::io::BufferOutputStream::Create());
  const auto writer = Unwrap(::parquet::arrow::FileWriter::Open(
      *batch->schema(), arrow::default_memory_pool(), out, options.build(), spelling.build()));
  Check(writer->WriteRecordBatch(*batch));
  Check(writer->Close());
  return Unwrap(out->Finish())->ToString();
}

// Each column of the wide table in each encoding that fits it, and our own writer's file.
Inputs ParquetSeeds() {
  using enum ::parquet::Encoding::type;
  Inputs inputs;
  for (const Field& field : Lake::Wide().metadata->CurrentSchema().fields) {
    std::vector encodings = {PLAIN, RLE_DICTIONARY};
    if (field.type.id == TypeId::kBoolean) encodings.push_back(RLE);
    if (field.type.IsInteger() || field.name == "l") encodings.push_back(DELTA_BINARY_PACKED);
    if (field.type.IsFloating() || field.name == "fix") encodings.push_back(BYTE_STREAM_SPLIT);
    if (field.name == "s" || field.name == "u") encodings.push_back(DELTA_BYTE_ARRAY);
    if (field.name == "bin") encodings.push_back(DELTA_LENGTH_BYTE_ARRAY);
    const Batch rows = table::Scan(Lake::Wide(), {.columns = {field.name}}).Read().next().value();
    for (const auto encoding : encodings)
      inputs.push_back(
          {field.name, UnpackParquet(WriteWithArrow(rows, field, encoding, inputs.size()))});
  }
  const std::string own = table::Scan(Lake::Wide(), {}).Plan()().value().file.path;
  for (const char* column : {"id", "s", "deep", "v", "g"})
    inputs.push_back({column, UnpackParquet(*Lake::Samples().at(own))});
  return inputs;
}

// Reads the column whole, and through the statistics and a filter.
void RunParquet(const std::string& column, const std::string& bytes) {
  const Fields& schema = Lake::Wide().metadata->CurrentSchema().fields;
  const Fields columns = {ResolveColumn(schema, column, true)};
  const files::ReadContext context(Lake::Wide().metadata, schema, Lake::Wide().storage);
  context.storage->Replace("/data.parquet", bytes);
  const files::FileReader reader(context, {.path = "/data.parquet", .bytes = std::ssize(bytes)}, 1);
  static const std::map<std::string, std::string> kTests = {
      {"id", "> 17"}, {"s", "LIKE 'é1%'"}, {"dec", "< 2.5"},      {"b", "IS TRUE"},
      {"f", "> 20"},  {"big", "< -20"},    {"t", "< '10:00:01'"}, {"ts", "> '2026-03-02'"}};
  const std::string test = kTests.contains(column) ? kTests.at(column) : "IS NULL";
  for (const std::string& filter : {std::string("true"), column + " " + test}) {
    Batches batches;
    const files::ReadRequest request{columns, expr::Bind(expr::ParseFilter(filter), schema, true)};
    reader.ReadAll(request, [&](Batch batch) {
      if (batches.size() > 20) Fail(kInterrupted, "that is enough");
      batches.push_back(std::move(batch));
    });
    Consume({columns, columns::StreamOf(std::move(batches))});
  }
}

// Reads a file that has these columns, by their ids or else by their names.
void ReadAs(const char* format, const Fields& columns, const std::string& bytes) {
  files::ReadContext context(Lake::Wide().metadata, columns, Lake::Wide().storage);
  context.mapping = ParseNameMapping(ExtendNameMapping("", columns));
  context.storage->Replace("/data", bytes);
  const files::FileReader reader(
      context, {.path = "/data", .format = format, .bytes = std::ssize(bytes)}, 1);
  int batches = 0;
  reader.ReadAll({columns}, [&](const Batch& batch) {
    if (++batches > 20) Fail(kInterrupted, "that is enough");
    Consume({columns, columns::StreamOf({batch})});
  });
}

// A manifest is an Avro file with field ids, so it can stand in for a data file.
void RunAvroRows(const std::string&, const std::string& bytes) {
  const auto field = [](int id, Type type) {
    return Field{id, Format("f{}", id), std::move(type)};
  };
  const Type number = Primitive(TypeId::kLong);
  const Type bounds{.id = TypeId::kMap,
                    .fields = {{126, "key", number, true}, field(127, Primitive(TypeId::kBinary))}};
  const Type offsets{.id = TypeId::kList, .fields = {field(133, number)}};
  const Type file = StructOf({field(100, Primitive(TypeId::kString)), field(125, bounds),
                              field(132, offsets), field(999, number)});
  ReadAs("avro", {field(0, Primitive(TypeId::kInt)), field(1, number), field(2, file)}, bytes);
}

// Each column of the wide table that Arrow can write as ORC.
Inputs OrcSeeds() {
  Inputs inputs;
  for (const Field& field : Lake::Wide().metadata->CurrentSchema().fields) {
    const Batch rows = table::Scan(Lake::Wide(), {.columns = {field.name}}).Read().next().value();
    const auto out = Unwrap(arrow::io::BufferOutputStream::Create());
    const auto writer = Unwrap(arrow::adapters::orc::ORCFileWriter::Open(out.get()));
    if (!writer->Write(*columns::ToRecordBatch(rows, columns::ToArrowSchema({field}))).ok())
      continue;
    Check(writer->Close());
    inputs.push_back({field.name, {Unwrap(out->Finish())->ToString()}});
  }
  return inputs;
}

void RunOrc(const std::string& column, const std::string& bytes) {
  ReadAs("orc", {ResolveColumn(Lake::Wide().metadata->CurrentSchema().fields, column, true)},
         bytes);
}

}  // namespace

Targets TableTargets() {
  return {{"avro", [] { return SamplesEnding(".avro", UnpackAvro); }, RunAvro, PackAvro},
          {"avro-rows", [] { return ManifestSeeds(false); }, RunAvroRows, PackAvro},
          {"orc", OrcSeeds, RunOrc, [](const Strings& parts) { return parts[0]; }},
          {"list", [] { return ManifestSeeds(true); }, RunInTable, PackAvro},
          {"manifest", [] { return ManifestSeeds(false); }, RunInTable, PackAvro},
          {"metadata", MetadataSeeds, RunMetadata, PackMetadata},
          {"puffin", VectorSeeds, RunVector, PackVector},
          {"parquet", ParquetSeeds, RunParquet, PackParquet}};
}

}  // namespace calve::fuzz
