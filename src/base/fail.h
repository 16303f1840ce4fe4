#pragma once

#include <format>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "calve/error.h"

// The helpers that know nothing of Iceberg: errors, text, bytes, JSON, YAML, properties, SQL
// tokens, compression and local files. The namespace is inline, since every folder uses its names.
//
// Every failure is an Error, whose ErrorKind decides the exit status and whether a retry can help;
// Fail throws one. A Runtime (runtime.h) supplies the clock, randomness and warnings, so that tests
// can replace them. An interrupt is an exception that CheckInterrupt throws to stop long work.
//
//   threads/   parallel loops, background work, ordered pipelines, caches and interrupts
//   time/      the calendar, and the parsing and formatting of dates and times
//
// Add a function here only if several folders need it and it needs none of them.
namespace calve::inline base {

using enum ErrorKind;

std::string FormatArguments(std::string_view pattern, std::format_args arguments);

// std::format, compiled once instead of in every file.
template <class... Args>
std::string Format(std::format_string<const Args&...> pattern, const Args&... args) {
  return FormatArguments(pattern.get(), std::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void Fail(ErrorKind kind, std::format_string<const Args&...> pattern,
                       const Args&... args) {
  throw Error(kind, Format(pattern, args...));
}

// Throws the error that `errno` stands for, as "cannot ACTION PATH: reason".
[[noreturn]] void FailWithErrno(std::string_view action, std::string_view path);

// Says in calve's words what a library's exception means for the document that was being parsed.
std::string ParseFault(const std::exception& error);

// The same for an exception that no caller expected, which is mostly from a server's odd reply.
std::string UnexpectedFault(const std::exception& error);

// Runs `parse`, and names `location` in any error about its contents. Invalid contents, and the
// exceptions of libraries, become kCorrupt. A lack of memory or threads does not, or a repair
// might give up a sound file.
template <class Parse>
auto WithParseContext(std::string_view location, const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    if (error.kind() == kUnsupported) Fail(kUnsupported, "{}: {}", location, error.what());
    if (error.kind() != kCorrupt && error.kind() != kInvalid) throw;
    Fail(kCorrupt, "{} is damaged: {}", location, error.what());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::system_error& error) {
    Fail(kUnavailable, "cannot read {}: {}", location, error.code().message());
  } catch (const std::exception& error) {
    Fail(kCorrupt, "{} is damaged: {}", location, ParseFault(error));
  }
}

// Whether a file is missing or does not parse, as opposed to being out of reach.
inline bool IsDamage(const Error& error) {
  return error.kind() == kCorrupt || error.kind() == kNoSuchFile;
}

constexpr std::string_view kRepairHint = "restore the file, or see what calve repair can do";

// Runs `read` on one of a table's own files. If IsDamage holds, the error gains kRepairHint, once.
template <class Read>
auto WithRepairHint(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    if (!IsDamage(error) || std::string_view(error.what()).ends_with(kRepairHint)) throw;
    Fail(error.kind(), "{}; {}", error.what(), kRepairHint);
  }
}

}  // namespace calve::inline base
