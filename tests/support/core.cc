#include "support/core.h"

#include <algorithm>

#include "columns/column.h"
#include "storage/storage.h"
#include "table/read/scan.h"

namespace calve::test {
namespace {

template <class Call>
auto Hooked(const StorageHook& hook, std::string_view name, const std::string& location,
            const Call& call) {
  if (hook) hook(name, location, false);
  auto result = call();
  if (hook) hook(name, location, true);
  return result;
}

class HookedOutput : public storage::OutputFile {
 public:
  HookedOutput(std::unique_ptr<storage::OutputFile> file, std::string location,
               const StorageHook& hook)
      : file_(std::move(file)), location_(std::move(location)), hook_(hook) {}

  void Write(std::string_view bytes) override {
    Hooked(hook_, "Write", location_, [&] { return file_->Write(bytes), 0; });
  }
  void Close() override {
    Hooked(hook_, "Close", location_, [&] { return file_->Close(), 0; });
  }

 private:
  std::unique_ptr<storage::OutputFile> file_;
  std::string location_;
  const StorageHook& hook_;
};

class HookedStorage : public Storage {
 public:
  HookedStorage(std::shared_ptr<Storage> storage, const StorageHook& hook)
      : storage_(std::move(storage)), hook_(hook) {}

  std::shared_ptr<storage::InputFile> Open(const std::string& location,
                                           int64_t likely_size) override {
    return Hooked(hook_, "Open", location, [&] { return storage_->Open(location, likely_size); });
  }
  std::vector<storage::DirectoryEntry> List(const std::string& directory,
                                            std::string_view prefix) override {
    return Hooked(hook_, "List", directory, [&] { return storage_->List(directory, prefix); });
  }
  std::unique_ptr<storage::OutputFile> Create(const std::string& location) override {
    return std::make_unique<HookedOutput>(
        Hooked(hook_, "Create", location, [&] { return storage_->Create(location); }), location,
        hook_);
  }
  void SyncNames(const Strings& locations) override {
    for (const std::string& location : locations)
      Hooked(hook_, "SyncName", location, [&] { return storage_->SyncNames({location}), 0; });
  }
  bool PutIfAbsent(const std::string& location, std::string_view bytes) override {
    return Hooked(hook_, "PutIfAbsent", location,
                  [&] { return storage_->PutIfAbsent(location, bytes); });
  }
  void Replace(const std::string& location, std::string_view bytes) override {
    Hooked(hook_, "Replace", location, [&] { return storage_->Replace(location, bytes), 0; });
  }
  void Delete(const std::string& location) override {
    Hooked(hook_, "Delete", location, [&] { return storage_->Delete(location), 0; });
  }
  void MakeDirectory(const std::string& location) override {
    Hooked(hook_, "MakeDirectory", location, [&] { return storage_->MakeDirectory(location), 0; });
  }

 private:
  std::shared_ptr<Storage> storage_;
  const StorageHook& hook_;
};

}  // namespace

uint64_t FakeRuntime::Random() {
  const std::scoped_lock lock(mutex_);
  return random_();
}

void FakeRuntime::Warn(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  warnings.emplace_back(message);
}

Warehouse::Warehouse(const std::string& type)
    : directory(std::filesystem::temp_directory_path() /
                ("calve-test-" + SystemRuntime().NewUuid())) {
  create_directory(directory);
  const Properties properties = {{"type", type},
                                 {"warehouse", directory},
                                 {"uri", "sqlite:///" + (directory / "catalog.db").string()}};
  const auto hooked_storage = [this](const storage::StorageSettings&) {
    return std::make_shared<HookedStorage>(storage::MakeLocalStorage(runtime), hook);
  };
  catalog = catalog::MakeCatalog("test", properties, storage::SystemEnvironment(runtime));
  hooked =
      catalog::MakeCatalog("test", properties, {.runtime = runtime, .storage = hooked_storage});
}

Warehouse::~Warehouse() {
  std::error_code ignored;
  remove_all(directory, ignored);
}

input::AppendResult Warehouse::Append(const std::string& json,
                                      const input::AppendOptions& options) const {
  return input::AppendRows(*catalog, name, input::JsonInput::FromText(json), options);
}

input::AppendResult Warehouse::AppendHooked(const std::string& json,
                                            const input::AppendOptions& options) const {
  return input::AppendRows(*hooked, name, input::JsonInput::FromText(json), options);
}

Strings Warehouse::Rows() const {
  if (!catalog->FindTable(name)) return {};
  const table::Scan scan(Load(), {});
  const RowStream stream = scan.Read();
  Strings rows;
  while (const std::optional<Batch> batch = stream.next()) {
    for (int64_t row = 0; row < batch->rows; ++row) {
      Strings values;
      for (const Field& field : scan.columns())
        values.push_back(ToText(columns::ValueAt(*batch->columns[values.size()], row), field.type));
      rows.push_back(Join(values, ","));
    }
  }
  std::ranges::sort(rows);
  return rows;
}

Strings Warehouse::Files(std::string_view ending) const {
  Strings paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (entry.is_regular_file() && entry.path().native().ends_with(ending))
      paths.push_back(entry.path());
  }
  return paths;
}

Error ErrorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error("no error was thrown");
}

}  // namespace calve::test
