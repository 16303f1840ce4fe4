#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "api/alter.h"
#include "cli/output.h"

namespace calve {
struct CatalogChoice;
}

// Each command, apart from the parsing of its arguments.
namespace calve::cli {

// What the command line said. Each command reads its own part.
struct Arguments {
  std::string catalog;
  Strings settings;
  OutputOptions output;

  std::string table;
  bool moved = false;

  std::optional<std::string> statement;
  std::string script_file;
  std::string source;

  ScanSettings scan;

  Strings files;
  AppendSettings append;
  std::string function_id = "append";

  std::string branch = "main";
  bool purge = false;
  Alterations alter;
  Strings renames;
  Strings properties;
  std::optional<int> format_version;

  std::optional<int64_t> keep_snapshots;
  std::optional<std::string> older_than;
  std::optional<std::string> orphans_older_than;
  bool dry_run = false;

  std::string config_file;
  std::string letter;
  bool all_letters = false;

  std::string warehouse;
  std::string name = "default";
  std::string state;
  std::string listen = "127.0.0.1:8181";
  std::string tls_certificate;
  std::string tls_key;
  int64_t token_seconds = 3600;
  std::string role;
  Strings namespaces;

  std::string shell;
};

CatalogChoice ChoiceOf(const Arguments& arguments);
TableAddress AddressOf(const Arguments& arguments);
// Each is KEY=VALUE, or else `complaint` is the error.
Properties ParsePairs(const Strings& pairs, std::string_view complaint);

void Sql(const Arguments& arguments);
void Append(const Arguments& arguments);
// The reply of an append whose command line is wrong.
void ReplyToAppend(const Arguments& arguments, const Error& error);
void ScanTable(const Arguments& arguments);
void List(const Arguments& arguments);
void Describe(const Arguments& arguments);
void History(const Arguments& arguments);
void Files(const Arguments& arguments);

void Delete(const Arguments& arguments);
void RollBackTable(const Arguments& arguments);
void Drop(const Arguments& arguments);
void Alter(const Arguments& arguments);
void MaintainTable(const Arguments& arguments);

void Ingest(const Arguments& arguments);
void ListDeadLetters(const Arguments& arguments);
void ShowDeadLetters(const Arguments& arguments);
void ReplayDeadLetters(const Arguments& arguments);
void DropDeadLetters(const Arguments& arguments);

void ServeCatalog(const Arguments& arguments);
void AddPrincipal(const Arguments& arguments);
void RotatePrincipal(const Arguments& arguments);
void RemovePrincipal(const Arguments& arguments);
void ListPrincipals(const Arguments& arguments);

}  // namespace calve::cli
