#include "table/write/file_change.h"

#include <roaring/roaring64map.hh>

#include "files/data_writer.h"
#include "table/define/definition.h"
#include "table/write/row_delta.h"

namespace calve::table {
namespace {

class FileChanger {
 public:
  explicit FileChanger(FileChange wanted) : wanted_(std::move(wanted)) {
    if (wanted_.filter && !wanted_.removed.empty())
      Fail(kUnsupported, "one snapshot can remove either files or the rows that match a filter");
    FileSet paths;
    for (const DataFile& file : wanted_.added) {
      if (file.content != Content::kData) Fail(kUnsupported, "{} is a delete file", file.path);
      if (!paths.insert(file.path).second) Fail(kInvalid, "{} is added twice", file.path);
    }
    delta_.Reset(std::move(wanted_.added));
  }

  Change Plan(const Table& table, const Table* committed) {
    if (!written_for_) written_for_ = table.metadata;
    if (!files::FilesFit(*written_for_, *table.metadata)) {
      Fail(kConflict, "the columns or layout of table '{}' changed; write the files again",
           table.name.ToString());
    }
    if (wanted_.read && committed != nullptr) {
      CheckRead(*committed, expr::Bind(*wanted_.read, table.metadata->CurrentSchema().fields,
                                       wanted_.case_sensitive));
    }
    if (!wanted_.removed.empty()) Remove(table);
    if (const std::optional<Filter>& filter = wanted_.filter) {
      delta_.RemoveWhere(
          table, wanted_.branch,
          expr::Bind(*filter, table.metadata->CurrentSchema().fields, wanted_.case_sensitive));
    }
    Change change = ChangeBy(EmptyCommit(*table.metadata), table);
    delta_.ApplyTo(change);
    return change;
  }

 private:
  // Only other writers count, so the transaction's earlier steps are left out.
  void CheckRead(const Table& committed, const Expr& filter) {
    LiveFiles files;
    files.Update(wanted_.seen, wanted_.branch, filter);
    files.MarkSeen();
    files.Update(committed, wanted_.branch, filter);
    if (!files.changed().empty()) {
      Fail(kConflict,
           "rows that this overwrite is based on have changed, as in {}; refresh the table and "
           "write again",
           files.changed()[0]);
    }
  }

  void Remove(const Table& table) {
    // A file that the caller has not seen is from an earlier step of the same transaction.
    if (identities_.empty()) NoteIdentities(wanted_.seen);
    NoteIdentities(table);
    for (const std::string& path : wanted_.removed) {
      if (!identities_.contains(path)) Fail(kInvalid, "the table has no data file {}", path);
      const ScanTask* task = delta_.live().Find(path);
      if (task == nullptr || IdentityOf(*task) != identities_.at(path))
        Fail(kConflict, "the rows of {} have changed since the table was loaded", path);
    }
    const auto all_rows = [](const ScanTask&, FileRewriter&) { return std::nullopt; };
    delta_.Remove(table, wanted_.removed, all_rows, "write.delete.mode");
  }

  void NoteIdentities(const Table& table) {
    delta_.live().Update(table, wanted_.branch, expr::Constant(true));
    for (const std::string& path : wanted_.removed) {
      if (const ScanTask* task = delta_.live().Find(path))
        identities_.try_emplace(path, IdentityOf(*task));
    }
  }

  FileChange wanted_;
  std::shared_ptr<const TableMetadata> written_for_;
  std::map<std::string, std::string> identities_;  // Of the removed files, when first seen.
  RowDelta delta_;
};

}  // namespace

ChangePlanner PlanFileChange(Catalog& catalog, TableName name, FileChange wanted) {
  const auto changer = std::make_shared<FileChanger>(std::move(wanted));
  return [&catalog, name = std::move(name), changer](const Table* base, StepContext& context) {
    return changer->Plan(RequireWritable(catalog, name, base), context.committed);
  };
}

}  // namespace calve::table
