#include "input/parquet/add_files.h"

#include <algorithm>
#include <unordered_set>

#include "base/threads/threads.h"
#include "input/file_table.h"
#include "input/parquet/folder.h"
#include "parquet/read/footer.h"
#include "storage/location.h"
#include "table/define/refs.h"
#include "table/read/manifests.h"
#include "table/write/write.h"

namespace calve::input {
namespace {

bool StoresShapes(const storage::SourceFile& file, const std::string& name) {
  const parquet::Footer footer(*file.open());
  return std::ranges::any_of(footer.fields(), [&](const parquet::StoredField& stored) {
    return EscapeReserved(stored.name) == name && footer.TypeOf(stored.column).IsSpatial();
  });
}

using storage::SourceFiles;

// Returns the values that the directories of `location` give to the table's columns, by field id.
std::map<int, Value> ValuesInPath(const std::string& location, const TableMetadata& table,
                                  const std::string& folder) {
  const Fields& columns = table.CurrentSchema().fields;
  const std::vector<PartitionField>& spec = table.DefaultSpec().fields;
  const size_t above =
      folder.empty() ? SIZE_MAX : HiveDirectoriesOf(storage::Child(folder, "")).size();
  std::map<int, Value> values;
  for (size_t depth = 0; const auto& [name, text] : HiveDirectoriesOf(location)) {
    const bool is_below_folder = depth++ >= above;
    const auto field = std::ranges::find(spec, name, &PartitionField::name);
    if (field != spec.end() && field->transform.kind != Transform::kIdentity) continue;
    const Field* column =
        field != spec.end() ? FindField(columns, field->source_id) : MatchField(columns, name);
    if (column == nullptr && is_below_folder)
      Fail(kInvalid, "the table has no column for the value of '{}' in its directory", name);
    if (column == nullptr || !column->type.IsScalar()) continue;
    const std::optional<Value> value = ValueOfDirectory(text, column->type);
    if (!value && text != "null") {
      Fail(kInvalid, "its directory has '{}' for column '{}', which is of type {}",
           text.value_or(""), name, ToString(column->type));
    }
    values[column->id] = value.value_or(Value());
  }
  return values;
}

std::string InManifest(const std::string& name) {
  return storage::SchemeOf(name).empty() ? storage::Absolute(name) : name;
}

std::string Canonical(const std::string& location) {
  return storage::CanonicalPrefix(InManifest(location)).value_or(location);
}

// Knows a set of files under any spelling of their locations.
class FileIndex {
 public:
  explicit FileIndex(const SourceFiles& files) {
    for (const storage::SourceFile& file : files) {
      const std::string place = Canonical(file.name);
      if (!places_.insert(place).second) Fail(kInvalid, "{} is given twice", file.name);
      names_.insert({storage::BaseName(file.name), storage::BaseName(place)});
    }
  }

  bool Has(const std::string& location) const {
    return names_.contains(storage::BaseName(location)) && places_.contains(Canonical(location));
  }

 private:
  std::unordered_set<std::string> names_;  // These spare most lookups the cost of resolving links.
  std::unordered_set<std::string> places_;
};

// The step that PlanAddFiles returns. After a conflict, it reads only the manifests that are new.
class AddFiles {
 public:
  AddFiles(SourceFiles files, AddFilesOptions options)
      : files_(std::move(files)), options_(std::move(options)), index_(files_) {}

  table::Change Plan(const Table& table) {
    const TableMetadata& metadata = *table.metadata;
    catalog::RequireRef(table, options_.snapshot.branch);
    if (options_.refuses_duplicates) RefuseDuplicates(table);
    const std::string old_mapping = GetText(metadata.properties, kNameMappingProperty);
    if (!checked_for_ || !files::FilesFit(*checked_for_, metadata) ||
        GetText(checked_for_->properties, kNameMappingProperty) != old_mapping)
      Adopt(table);
    Commit commit = table::EmptyCommit(metadata);
    if (mapping_ != old_mapping && !added_->empty())
      commit.updates.emplace_back(SetProperties{{{kNameMappingProperty, mapping_}}});
    table::Change change = table::ChangeBy(std::move(commit), table);
    change.added = added_;
    return change;
  }

 private:
  void Adopt(const Table& table) {
    const TableMetadata& metadata = *table.metadata;
    mapping_ = ExtendNameMapping(GetText(metadata.properties, kNameMappingProperty),
                                 metadata.CurrentSchema().fields);
    DataFiles added;
    std::optional<Fields> last_spelling;
    for (auto& [file, spelling] : AdoptFiles(table, files_, options_)) {
      if (spelling && spelling != last_spelling) mapping_ = ExtendNameMapping(mapping_, *spelling);
      last_spelling = std::move(spelling);
      if (file.rows > 0) added.push_back(std::move(file));
    }
    added_ = std::make_shared<const DataFiles>(std::move(added));
    checked_for_ = table.metadata;
  }

  // A file that was rewritten counts too, since some or all of its rows are still in the table.
  void RefuseDuplicates(const Table& table) {
    const Snapshot* head = table::HeadOf(*table.metadata, options_.snapshot.branch);
    std::vector<std::pair<ManifestFile, bool>> searches;  // True for the deleted entries.
    for (const Snapshot* snapshot : table.metadata->Ancestry(head)) {
      const Properties summary = snapshot->Summary();
      const bool rewrites = GetText(summary, "added-data-files", "0") != "0" &&
                            GetText(summary, "deleted-data-files", "0") != "0";
      if (!rewrites && snapshot != head) continue;
      for (ManifestFile& manifest :
           table::ReadManifestList(table, *snapshot, table::IfMaybeTruncated::kFail)) {
        if (manifest.holds_deletes) continue;
        if (rewrites && manifest.added_snapshot_id == snapshot->id && manifest.deleted.files != 0)
          searches.emplace_back(manifest, true);
        if (snapshot == head && !cleared_.contains(manifest.path))
          searches.emplace_back(std::move(manifest), false);
      }
    }
    const auto is_given = [&](const DataFile& file) { return index_.Has(file.path); };
    ConcurrentFor(searches.size(), storage::ThreadsFor(table.metadata->location), [&](size_t i) {
      const auto& [manifest, of_deleted] = searches[i];
      std::string found;
      table::ReadManifest(table, manifest, {.keep = is_given, .with_deleted = of_deleted},
                          [&](ManifestEntry&& entry) {
                            if ((entry.status == EntryStatus::kDeleted) == of_deleted)
                              found = entry.file.path;
                          });
      if (found.empty()) return;
      Fail(kInvalid, "table '{}' has {}{} already; name only the files or directories that are new",
           table.name.ToString(), of_deleted ? "rewritten " : "", found);
    });
    for (const auto& [manifest, of_deleted] : searches) {
      if (!of_deleted) cleared_.insert(manifest.path);
    }
  }

  const SourceFiles files_;
  const AddFilesOptions options_;
  const FileIndex index_;
  std::set<std::string> cleared_;  // The manifests that have none of the files.
  std::shared_ptr<const TableMetadata> checked_for_;
  std::string mapping_;
  std::shared_ptr<const DataFiles> added_;
};

// Returns the step that creates a table for the files, unless another writer does so first.
table::ChangePlanner PlanCreation(Catalog& catalog, const TableName& name, const SourceFiles& files,
                                  std::optional<int> format_version) {
  Fields columns = FieldsOf(
      OpenFiles(files, {.format = FileFormat::kParquet}, *catalog.environment().runtime).columns);
  ForEachField(columns, [&](const Field& column, const std::string& path) {
    if (!column.type.HasNanos() || format_version >= 3) return;
    Fail(kInvalid,
         "column '{}' is in nanoseconds, which only format version 3 can hold; give "
         "--format-version 3, or export the rows instead",
         path);
  });
  for (Field& column : columns) {
    column.name = EscapeReserved(column.name);
    column.type = ReplaceType(std::move(column.type), TypeId::kUnknown, TypeId::kString);
    // GeoParquet's older files do not have Parquet's spatial types, which other engines need.
    if (column.type.IsSpatial() && !StoresShapes(files[0], column.name))
      column.type = Primitive(TypeId::kBinary);
  }
  Terms partition_by;
  std::set<const Field*> sources;
  for (const storage::SourceFile& file : files) {
    for (const HiveDirectory& directory : HiveDirectoriesOf(file.name)) {
      const Field* source = MatchField(columns, directory.name);
      if (source != nullptr && sources.insert(source).second)
        partition_by.push_back({.column = source->name});
    }
  }
  return table::PlanWrite(
      catalog, name, std::make_shared<table::NoRows>(columns),
      {.definition = {.partition_by = partition_by, .format_version = format_version},
       .definition_binds = false});
}

}  // namespace

std::vector<files::AdoptedFile> AdoptFiles(const Table& table, const SourceFiles& files,
                                           const AddFilesOptions& options) {
  const files::Adopter adopter(table.metadata);
  std::vector<files::AdoptedFile> adopted(files.size());
  const int threads = files.empty() ? 1 : storage::ThreadsFor(files[0].name);
  ConcurrentFor(files.size(), threads, [&](size_t i) {
    const std::string& name = files[i].name;
    const std::string location = InManifest(name);
    std::string refusal;  // A file that does not fit the table is not a damaged one.
    WithParseContext(location, [&] {
      try {
        adopted[i] = adopter.Adopt(table.storage->Open(location, files[i].size),
                                   ValuesInPath(name, *table.metadata, options.folder));
      } catch (const Error& error) {
        if (error.kind() != kInvalid) throw;
        refusal = error.what();
      }
    });
    if (!refusal.empty()) Fail(kInvalid, "{}: {}", location, refusal);
    adopted[i].file.path = location;
    if (options.on_file) options.on_file();
  });
  return adopted;
}

table::ChangePlanner PlanAddFiles(Catalog& catalog, TableName name, SourceFiles files,
                                  AddFilesOptions options) {
  const auto step = std::make_shared<AddFiles>(std::move(files), std::move(options));
  return table::OnExisting(catalog, std::move(name), std::bind_front(&AddFiles::Plan, step));
}

table::CommitResult AddFolder(Catalog& catalog, const TableName& name, const std::string& location,
                              std::optional<int> format_version, AddFilesOptions options) {
  const Environment& environment = catalog.environment();
  SourceFiles files = FindParquetFiles(
      location, environment.storage({.properties = catalog.properties()}), *environment.runtime);
  options.folder = location.substr(0, location.find_first_of("*?["));
  table::Transaction transaction(catalog, name, std::nullopt);
  if (!transaction.staged() || table::IsUnfinished(*transaction.staged()->metadata))
    transaction.Add(PlanCreation(catalog, name, files, format_version));
  transaction.Add(PlanAddFiles(catalog, name, std::move(files), options), options.snapshot);
  return transaction.Commit();
}

}  // namespace calve::input
