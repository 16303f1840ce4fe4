#include <arrow/util/compression.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>

#include "base/arrow_status.h"
#include "base/bytes.h"
#include "base/threads/interrupt.h"
#include "storage/location.h"
#include "storage/source_files.h"

namespace calve::storage {
namespace {

constexpr size_t kBlockBytes = 256 * kKiB;
// Remote blocks are larger, as each one costs a request.
constexpr size_t kRemoteBlockBytes = 16 * kMiB;

// `fill` writes any number of bytes into an empty block, and returns false with the last block.
ByteStream FromBlocks(std::function<bool(std::string& block)> fill) {
  return [fill = std::move(fill), block = std::string(), used = size_t{0}, has_more = true](
             std::string& text, size_t bytes) mutable {
    while (bytes > 0 && (used < block.size() || has_more)) {
      if (used == block.size()) {
        CheckInterrupt();
        block.clear();
        used = 0;
        has_more = fill(block);
      }
      const size_t some = std::min(bytes, block.size() - used);
      text.append(block, std::exchange(used, used + some), some);
      bytes -= some;
    }
    return used < block.size() || has_more;
  };
}

ByteStream Decompressed(const ByteStream& compressed, std::string in, arrow::Compression::type type,
                        const std::string& name) {
  const auto codec = Unwrap(Unwrap(arrow::util::Codec::Create(type))->MakeDecompressor());
  return FromBlocks([=, used = size_t{0}](std::string& block) mutable {
    if (used == in.size()) {
      in.clear();
      used = 0;
      compressed(in, kBlockBytes);
    }
    if (codec->IsFinished() && in.empty()) return false;
    // Concatenated compressed streams are read as one file.
    if (codec->IsFinished()) Check(codec->Reset());
    block.resize(kBlockBytes);
    const auto step = codec->Decompress(
        static_cast<int64_t>(in.size() - used), reinterpret_cast<const uint8_t*>(in.data()) + used,
        std::ssize(block), reinterpret_cast<uint8_t*>(block.data()));
    if (!step.ok()) Fail(kInvalid, "{} is damaged: it cannot be decompressed", name);
    if (step->bytes_read + step->bytes_written == 0 && !codec->IsFinished())
      Fail(kInvalid, "{} is cut short", name);
    used += step->bytes_read;
    block.resize(step->bytes_written);
    return true;
  });
}

}  // namespace

ByteStream ReadBytes(const SourceFile& file) {
  ByteStream plain = [name = file.name, input = file.open(), size = file.size, offset = int64_t{0}](
                         std::string& text, size_t bytes) mutable {
    if (input->Size() < size) Fail(kUnavailable, "{} became shorter while it was read", name);
    bytes = std::min<size_t>(bytes, size - offset);
    text.resize(text.size() + bytes);
    if (bytes > 0) input->ReadAt(offset, std::span(text).last(bytes));
    offset += static_cast<int64_t>(bytes);
    return offset < size;
  };
  if (IsLocal(file.name)) return plain;
  return FromBlocks([plain](std::string& block) { return plain(block, kRemoteBlockBytes); });
}

ByteStream ReadDecompressed(const SourceFile& file) {
  std::string head;
  ByteStream rest = ReadBytes(file);
  rest(head, 4);
  if (head.starts_with("\x1F\x8B"))
    return Decompressed(rest, head, arrow::Compression::GZIP, file.name);
  // Parallel zstd (pzstd) starts with a skippable frame.
  if (head == "\x28\xB5\x2F\xFD" || head == "\x50\x2A\x4D\x18")
    return Decompressed(rest, head, arrow::Compression::ZSTD, file.name);
  return [rest = std::move(rest), head](std::string& text, size_t bytes) mutable {
    text += head;
    return rest(text, bytes - std::min(bytes, std::exchange(head, {}).size()));
  };
}

ByteStream ToUtf8(ByteStream bytes, const std::string& encoding, const std::string& name) {
  // DuckDB spells latin1 with a hyphen.
  iconv_t opened = iconv_open("UTF-8", Lower(encoding) == "latin-1" ? "latin1" : encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1)
    Fail(kInvalid, "there is no encoding '{}'", encoding);
  const std::shared_ptr<void> converter(opened,
                                        [](void* own) { iconv_close(static_cast<iconv_t>(own)); });
  return FromBlocks([converter, bytes = std::move(bytes), encoding, name, in = std::string(),
                     line = int64_t{1}](std::string& block) mutable {
    const bool has_more = bytes(in, kBlockBytes);
    block.resize(4 * in.size());
    char* from = in.data();
    char* to = block.data();
    size_t left = in.size();
    size_t room = block.size();
    const bool failed = iconv(static_cast<iconv_t>(converter.get()), &from, &left, &to, &room) ==
                        static_cast<size_t>(-1);
    // A character may go on in the next block.
    const bool is_wrong = failed && (errno != EINVAL || !has_more);
    block.resize(block.size() - room);
    line += std::ranges::count(block, '\n');
    if (is_wrong) Fail(kInvalid, "{}, line {}: the text is not {}", name, line, encoding);
    in.erase(0, in.size() - left);
    return has_more;
  });
}

}  // namespace calve::storage
