#include "storage/storage.h"

#include "base/fail.h"
#include "storage/local_storage.h"

namespace calve {

std::string InputFile::ReadRange(int64_t offset, int64_t size) {
  if (offset < 0 || size < 0 || size > Size() - offset) Fail(kCorrupt, "it is cut short");
  std::string bytes(size, 0);
  ReadAt(offset, bytes);
  return bytes;
}

std::string Storage::Read(const std::string& location) {
  const std::shared_ptr<InputFile> file = Open(location);
  return file->ReadRange(0, file->Size());
}

void Storage::Write(const std::string& location, std::string_view bytes) {
  const std::unique_ptr<OutputFile> file = Create(location);
  file->Write(bytes);
  file->Close();
}

void Storage::TryDelete(const std::string& location) noexcept {
  try {
    Delete(location);
  } catch (const std::exception&) {
    return;
  }
}

Environment SystemEnvironment(std::shared_ptr<Runtime> runtime) {
  return {.runtime = runtime, .storage = [runtime = std::move(runtime)](const Properties&) {
            return MakeLocalStorage(runtime);
          }};
}

}  // namespace calve
