#include "input/file_table.h"

#include <simdjson.h>

#include <algorithm>
#include <map>

#include "columns/arrow_types.h"
#include "columns/column.h"
#include "input/csv/cells.h"

namespace calve::input {
namespace {

// A column that comes from the files' paths, and so has one value for each file.
struct PathColumn {
  FileColumn column;
  std::vector<std::optional<std::string>> texts;
  std::vector<Column> values;
};

// Decodes %XX escapes. A plus sign, and a percent sign that starts no escape, stay as they are.
std::string Unescaped(const std::string& text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = text[at] == '%' ? FromHex(text.substr(at + 1, 2)) : std::nullopt;
    const bool is_escape = byte && byte->size() == 1;
    plain += is_escape ? byte->front() : text[at];
    at += is_escape ? 2 : 0;
  }
  return simdjson::validate_utf8(plain) ? plain : text;
}

// Finds the columns of Hive-style directories such as year=2026.
std::vector<PathColumn> PartitionsOf(const storage::SourceFiles& files) {
  std::vector<PathColumn> columns;
  for (size_t f = 0; f < files.size(); ++f) {
    for (HiveDirectory& directory : HiveDirectoriesOf(files[f].name)) {
      const std::string& name = directory.name;
      auto column = std::ranges::find_if(columns, [&](const PathColumn& known) {
        return EqualsIgnoringCase(known.column.field.name, name);
      });
      if (column == columns.end()) {
        column = columns.insert(column, {.column = {.field = {.name = name}}});
        column->texts.resize(files.size());
      }
      if (directory.text) column->texts[f] = std::move(directory.text);
    }
  }
  return columns;
}

// Gives the column this type and parses its texts. Returns whether they all fit.
bool ConvertPaths(PathColumn& path, const Type& type) {
  path.column.field.type = type;
  path.values.clear();
  for (const std::optional<std::string>& text : path.texts) {
    const std::optional<Value> value = ValueOfDirectory(text, type);
    if (!value) return false;
    path.values.push_back(columns::ColumnOf(*value, type));
  }
  return true;
}

void ChooseType(PathColumn& path, const FileOptions& options) {
  const std::string& name = path.column.field.name;
  if (const Field* declared = MatchField(options.declared, name)) {
    if (ConvertPaths(path, declared->type)) return;
    Fail(kInvalid, "a directory has a value for '{}' that is no {}", name,
         ToString(declared->type));
  }
  path.column.is_inferred = true;
  const Field* destination = options.DestinationOf(name);
  if (destination != nullptr && ConvertPaths(path, destination->type)) return;
  columns::Shape values;
  std::set<std::string> texts;
  for (const std::optional<std::string>& text : path.texts) {
    if (text && !text->empty() && texts.insert(*text).second) AddPlainCell(*text, values);
  }
  // As numbers, the versions 1.1 and 1.10 would be one.
  const Type type = columns::TypeOf(values, true);
  std::set<std::string> distinct;
  for (const std::string& text : texts)
    distinct.insert(KeyOf({ValueOfDirectory(text, type).value_or(Value())}));
  if (distinct.size() < texts.size() || !ConvertPaths(path, type))
    ConvertPaths(path, Primitive(TypeId::kString));
}

std::vector<PathColumn> PathColumnsOf(const storage::SourceFiles& files, const FileColumns& own,
                                      const FileOptions& options) {
  const auto is_taken = [&](const std::string& name) {
    return std::ranges::any_of(
        own, [&](const FileColumn& column) { return EqualsIgnoringCase(column.field.name, name); });
  };
  std::vector<PathColumn> columns;
  if (options.hive_partitioning) columns = PartitionsOf(files);
  std::erase_if(columns, [&](const PathColumn& path) { return is_taken(path.column.field.name); });
  for (PathColumn& path : columns) ChooseType(path, options);
  if (options.filename_column.empty()) return columns;
  if (is_taken(options.filename_column)) {
    Fail(kInvalid,
         "the files have a column '{}' already; choose another name, as in filename = 'source'",
         options.filename_column);
  }
  PathColumn& names = columns.emplace_back(FileColumn{.field = {.name = options.filename_column}});
  for (const storage::SourceFile& file : files) names.texts.emplace_back(file.name);
  ConvertPaths(names, Primitive(TypeId::kString));
  return columns;
}

}  // namespace

std::vector<HiveDirectory> HiveDirectoriesOf(std::string_view location) {
  std::vector<HiveDirectory> found;
  Strings directories = Split(location, '/');
  directories.pop_back();
  for (const std::string& directory : directories) {
    const size_t equals = directory.find('=');
    if (equals == 0 || equals == std::string::npos) continue;
    found.push_back({.name = Unescaped(directory.substr(0, equals))});
    const std::string text = directory.substr(equals + 1);
    if (text != "__HIVE_DEFAULT_PARTITION__" && text != "NULL") found.back().text = Unescaped(text);
  }
  return found;
}

std::optional<Value> ValueOfDirectory(const std::optional<std::string>& text, const Type& type) {
  if (!text || (text->empty() && type.id != TypeId::kString)) return Value();
  // In a cell, 01 would be a code. Here it follows month=12.
  const auto number = type.IsInteger() ? ParseNumber<int64_t>(*text) : std::nullopt;
  Value value = number            ? FromInteger(*number, type)
                : type.IsScalar() ? ParseCell(*text, type, {})
                                  : Value();
  return IsNull(value) ? std::nullopt : std::optional(std::move(value));
}

std::optional<FileFormat> FormatOfName(std::string_view name) {
  using enum FileFormat;
  static const std::map<std::string, FileFormat> kFormats = {
      {"csv", kCsv},     {"tsv", kCsv},         {"json", kJson},   {"jsonl", kJson},
      {"ndjson", kJson}, {"parquet", kParquet}, {"parq", kParquet}};
  Strings parts = Split(Lower(name), '.');
  if (parts.back() == "gz" || parts.back() == "zst" || parts.back() == "zstd") parts.pop_back();
  if (parts.size() < 2 || !kFormats.contains(parts.back())) return std::nullopt;
  return kFormats.at(parts.back());
}

std::shared_ptr<arrow::Field> ToArrowField(const FileColumn& column) {
  auto field = columns::ToArrowSchema({column.field})->field(0);
  if (column.is_inferred) field = columns::WithMetadata(*field, columns::kInferredKey, "true");
  return column.misfit.empty()
             ? field
             : columns::WithMetadata(*field, columns::kConversionErrorKey, column.misfit);
}

FileTable OpenFiles(const storage::SourceFiles& files, const FileOptions& options,
                    Runtime& runtime) {
  const auto table = std::make_shared<const FormatTable>(
      options.format == FileFormat::kCsv    ? OpenCsv(files, options, runtime)
      : options.format == FileFormat::kJson ? OpenJson(files, options)
                                            : OpenParquet(files, options));
  if (table->columns.empty())
    Fail(kInvalid, "{} {} no columns", files[0].name,
         files.size() == 1 ? "has" : "and the others have");
  const auto paths = std::make_shared<const std::vector<PathColumn>>(
      PathColumnsOf(files, table->columns, options));
  FileColumns columns = table->columns;
  for (const PathColumn& path : *paths) columns.push_back(path.column);

  const auto read = [=, count = files.size()](const Selection& wanted) {
    const size_t own_count = table->columns.size();
    Selection own;
    arrow::FieldVector fields;
    for (const size_t position : wanted) {
      if (position < own_count) own.push_back(position);
      fields.push_back(ToArrowField(columns[position]));
    }
    const auto with_paths = [=](const Batch& given, size_t file) {
      Batch batch{.rows = given.rows};
      for (size_t next = 0; const size_t position : wanted) {
        batch.columns.push_back(
            position < own_count
                ? given.columns[next++]
                : columns::Repeat((*paths)[position - own_count].values[file], given.rows));
      }
      return batch;
    };
    const auto batches = OverFiles<Batch>(count, [=](size_t file) {
      return [=, jobs = table->read(file, own)]() -> Pipeline<Batch>::Job {
        Pipeline<Batch>::Job job = jobs();
        if (!job) return nullptr;
        return [=, job = std::move(job)](const Pipeline<Batch>::Emit& emit) {
          job([&](const Batch& batch, int64_t bytes) {
            if (batch.rows > 0) emit(with_paths(batch, file), bytes);
          });
        };
      };
    });
    return RowStream{arrow::schema(fields), [batches] { return batches->Next(); }};
  };
  return {.columns = columns, .read = read};
}

}  // namespace calve::input
