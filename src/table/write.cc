#include "table/write.h"

#include <algorithm>

#include "data/arrow_types.h"
#include "storage/location.h"
#include "table/scan.h"

namespace calve {
namespace {

// Whether files that were written for one version of a table are just as right for another.
bool Fits(const TableMetadata& written, const TableMetadata& now) {
  return written.location == now.location && written.format_version == now.format_version &&
         written.CurrentSchema().fields == now.CurrentSchema().fields &&
         written.DefaultSpec() == now.DefaultSpec() && written.DefaultOrder() == now.DefaultOrder();
}

void WarnOfCaseTwins(const Fields& columns, Runtime& runtime) {
  std::map<std::string, std::string> paths;
  ForEachField(columns, [&](const Field&, const std::string& path) {
    const auto [twin, is_new] = paths.emplace(Lower(path), path);
    if (is_new) return;
    runtime.Warn(
        Format("the columns '{}' and '{}' differ only in case, so Trino, and Spark by default, "
               "cannot tell them apart",
               twin->second, path));
  });
}

class Write {
 public:
  Write(Catalog& catalog, const TableName& name, RowSource& source, const WriteOptions& options)
      : catalog_(catalog),
        name_(name),
        source_(source),
        options_(options),
        runtime_(catalog.environment().runtime),
        uuid_(runtime_->NewUuid()) {}

  Change Plan(const Table* base) {
    Change change = base != nullptr ? Alter(*base) : Create();
    TableMetadata staged = Apply(change.staged.metadata.get(), change.definition, 0);
    change.staged.metadata = std::make_shared<const TableMetadata>(staged);

    // The files may have an order of their own.
    staged.snapshots.clear();
    staged.refs.clear();
    for (const Update& update : change.definition.updates) {
      if (const auto* added = std::get_if<AddSchema>(&update); added != nullptr && !files_) {
        WarnOfCaseTwins(added->schema.fields, *runtime_);
      }
      if (const auto* added = std::get_if<AddSortOrder>(&update)) {
        staged.default_sort_order_id =
            std::ranges::find(staged.sort_orders, added->order.fields, &SortOrder::fields)->id;
      }
    }
    if (!files_ || !Fits(*written_for_.metadata, staged))
      WriteFiles(change.staged.storage, std::move(staged));
    change.added = files_;
    return change;
  }

 private:
  Change Create() {
    Definition definition = options_.definition;
    const Fields columns = source_.NewColumns(definition.format_version.value_or(2));
    const Site site =
        catalog_.SiteFor(name_, Apply(nullptr, DefineNewTable(columns, definition, uuid_), 0));
    definition.location = site.location;
    definition.properties = Overlay(site.properties, definition.properties);
    return {
        .definition = DefineNewTable(columns, definition, site.uuid.empty() ? uuid_ : site.uuid),
        .staged = {.name = name_, .storage = site.storage, .runtime = runtime_}};
  }

  Change Alter(const Table& base) {
    const TableMetadata& table = *base.metadata;
    const Definition definition = options_.definition_binds ? options_.definition : Definition{};
    if (options_.mode == WriteMode::kCreate)
      Fail(kTableExists, "table '{}' already exists", name_.ToString());
    if (!definition.location.empty() && !SamePlace(Absolute(definition.location), table.location)) {
      Fail(kInvalid, "table '{}' is in {}, not in {}", name_.ToString(), table.location,
           definition.location);
    }
    if (table.properties.contains("encryption.key-id"))
      Fail(kUnsupported, "table '{}' is encrypted, which is not supported", name_.ToString());
    catalog_.CheckWritable(base);
    if (options_.check) options_.check(base);
    if (options_.mode == WriteMode::kAppend)
      return {.definition = Extend(table, source_.ColumnsFor(table), definition), .staged = base};
    const Fields columns =
        source_.NewColumns(definition.format_version.value_or(table.format_version));
    return {
        .definition = Redefine(table, columns, definition), .staged = base, .replaces_all = true};
  }

  void WriteFiles(const std::shared_ptr<Storage>& storage, TableMetadata table) {
    const std::function<RowStream()> read_back = [this] { return ReadBack(); };
    const RowStream rows = source_.Read(table.CurrentSchema().fields, files_ ? read_back : nullptr);
    files_ = std::make_shared<const DataFiles>(
        WriteDataFiles(rows, table, *storage, *runtime_, options_.files));
    written_for_ = {.metadata = std::make_shared<const TableMetadata>(std::move(table)),
                    .storage = storage};
  }

  RowStream ReadBack() const {
    const Fields& columns = written_for_.metadata->CurrentSchema().fields;
    return ReadTasks(written_for_, columns, columns,
                     [files = files_, next = size_t{0}]() mutable -> std::optional<ScanTask> {
                       if (next == files->size()) return std::nullopt;
                       return ScanTask{.file = (*files)[next++]};
                     });
  }

  Catalog& catalog_;
  const TableName& name_;
  RowSource& source_;
  const WriteOptions& options_;
  std::shared_ptr<Runtime> runtime_;
  std::string uuid_;
  std::shared_ptr<const DataFiles> files_;
  Table written_for_;
};

class NoRows : public RowSource {
 public:
  explicit NoRows(const Fields& columns) : columns_(columns) {}

  Fields NewColumns(int) override { return columns_; }
  RowStream Read(const Fields& columns, const std::function<RowStream()>&) override {
    return {.schema = ToArrowSchema(columns), .next = StreamOf({})};
  }

 private:
  const Fields& columns_;
};

}  // namespace

RowStream& StreamSource::stream() {
  if (!stream_.schema) stream_ = open_();
  return stream_;
}

Fields StreamSource::NewColumns(int format_version) {
  return FromArrowSchema(*stream().schema, format_version);
}

RowStream StreamSource::Read(const Fields&, const std::function<RowStream()>& written) {
  if (written) return written();
  return {.schema = stream().schema, .next = std::exchange(stream().next, nullptr)};
}

CommitResult WriteTable(Catalog& catalog, const TableName& name, RowSource& source,
                        const WriteOptions& options) {
  Write write(catalog, name, source, options);
  return CommitChange(
      catalog, name, [&](const Table* base) { return write.Plan(base); }, options.commit);
}

Table CreateTable(Catalog& catalog, const TableName& name, const Fields& columns,
                  const Definition& definition) {
  NoRows source(columns);
  return WriteTable(catalog, name, source, {.mode = WriteMode::kCreate, .definition = definition})
      .table;
}

}  // namespace calve
