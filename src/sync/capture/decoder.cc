#include "sync/capture/decoder.h"

#include <algorithm>

#include "input/database/postgres.h"
#include "sync/postgres/forms.h"

namespace calve::sync::capture {
namespace {

using input::ReadBigEndian;
using table::RowAction;

constexpr int64_t kBatchBytes = 4 * kMiB;
// For all tables together. Beyond it, changes wait on disk.
constexpr int64_t kHeldBytes = 96 * kMiB;

std::string_view ReadName(ByteReader& in) {
  const std::string_view name = in.Take(in.rest().find('\0'));
  in.Take(1);
  return name;
}

Fields FieldsOf(const input::SourceColumns& columns) {
  Fields fields;
  for (const input::SourceColumn& column : columns) fields.push_back(column.field);
  return fields;
}

}  // namespace

Decoder::Decoder(const std::vector<Mirror*>& mirrors) {
  targets_.reserve(mirrors.size());
  for (Mirror* mirror : mirrors) {
    const SourceTable& source = mirror->source();
    Target& target = targets_.emplace_back(Target{mirror, mirror->state().position});
    for (const SourceColumn& column : source.columns)
      target.parsers.push_back(postgres::TextColumn(column, mirror->state().forms));
    for (const std::string& name : mirror->log_key().value())
      target.key.push_back(source.FindColumn(name) - source.columns.data());
    for (const Leaf& leaf : source.leaves) relations_[leaf.id] = {&target};
  }
}

void Decoder::Take(std::string_view message) {
  ByteReader in(message);
  const char kind = in.Fixed<char>();
  if (kind == 'I' || kind == 'U' || kind == 'D') {
    TakeChange(kind, in);
  } else if (kind == 'B') {
    is_in_transaction_ = true;
    commit_position_ = ReadBigEndian<uint64_t>(in);
  } else if (kind == 'C') {
    is_in_transaction_ = false;
    in.Take(1 + sizeof position_);
    position_ = ReadBigEndian<uint64_t>(in);
    committed_at_ = ReadBigEndian<int64_t>(in);
  } else if (kind == 'R') {
    Describe(in);
  } else if (kind == 'T') {
    auto count = ReadBigEndian<uint32_t>(in);
    for (in.Take(1); count > 0; --count) {
      if (const Relation* relation = Find(ReadBigEndian<uint32_t>(in)))
        MarkStale(*relation->target, "it was truncated");
    }
  }
}

const Decoder::Relation* Decoder::Find(uint32_t id) const {
  const auto found = relations_.find(id);
  const bool applies =
      found != relations_.end() && commit_position_ >= found->second.target->position;
  return applies ? &found->second : nullptr;
}

// A description that does not fit matters only once a change under it applies.
void Decoder::Describe(ByteReader& in) {
  const auto found = relations_.find(ReadBigEndian<uint32_t>(in));
  if (found == relations_.end()) return;
  Relation& relation = found->second;
  const SourceTable& table = relation.target->mirror->source();
  ReadName(in);
  ReadName(in);
  in.Take(1);
  relation.columns.resize(ReadBigEndian<uint16_t>(in));
  size_t fitting = 0;
  bool has_others = false;
  for (int& position : relation.columns) {
    const bool is_identity = (in.Fixed<uint8_t>() & 1) != 0;
    const std::string_view name = ReadName(in);
    const auto type = ReadBigEndian<uint32_t>(in);
    const auto modifier = ReadBigEndian<int32_t>(in);
    const SourceColumn* column = table.FindColumn(name);
    position = column != nullptr ? static_cast<int>(column - table.columns.data()) : -1;
    if (column == nullptr) {
      has_others |= std::ranges::count(table.excluded, name, &SourceColumn::name) == 0;
    } else if (column->postgres.id == type && column->postgres.modifier == modifier &&
               (is_identity || std::ranges::count(relation.target->key, position) == 0)) {
      ++fitting;
    }
  }
  relation.is_as_expected = fitting == table.columns.size() && !has_others;
}

void Decoder::TakeChange(char kind, ByteReader& in) {
  const int64_t size = std::ssize(in.rest());
  const Relation* relation = Find(ReadBigEndian<uint32_t>(in));
  if (relation == nullptr) return;
  Target& target = *relation->target;
  if (!relation->is_as_expected) return MarkStale(target, "its columns or its key have changed");
  bool has_old = false;
  while (!in.rest().empty()) {
    const bool is_old = in.Fixed<char>() != 'N';
    has_old = has_old || is_old;
    Tuple& tuple = is_old ? old_ : new_;
    tuple.resize(target.parsers.size());
    if (ReadBigEndian<uint16_t>(in) != relation->columns.size())
      Fail(kQuery, "the source has sent a row that does not fit its own description");
    for (const int position : relation->columns) {
      Cell cell{in.Fixed<char>()};
      if (cell.kind == 't') cell.text = in.Take(ReadBigEndian<uint32_t>(in));
      if (position >= 0) tuple[position] = cell;
    }
  }
  try {
    AddChange(target,
              kind == 'I'   ? RowAction::kInsert
              : kind == 'U' ? RowAction::kUpdate
                            : RowAction::kDelete,
              has_old);
  } catch (const input::UnfitValue& unfit) {
    return MarkStale(target, Format("a value does not fit its column {}", unfit.column));
  }
  bytes_ += size;
  if (unsaved_bytes_ += size; unsaved_bytes_ >= kBatchBytes) SaveAll();
}

// An update has an old row only if its key has changed or is large, or if whole rows are logged.
void Decoder::AddChange(Target& target, RowAction action, bool has_old) {
  if (!target.builder) {
    Fields key;
    for (const size_t c : target.key) key.push_back(target.parsers[c].field);
    target.builder.emplace(FieldsOf(target.parsers), key);
  }
  table::ChangeLogBuilder& out = *target.builder;
  const auto add = [&](size_t c, const Cell& cell, columns::ColumnBuilder& column) {
    const input::SourceColumn& parser = target.parsers[c];
    if (cell.kind == 'u') input::RefuseValue(parser.field.name, "a value that was left out", "it");
    cell.kind == 't' ? parser.decode(cell.text, parser.field, column) : column.AddNull();
  };
  for (size_t k = 0; k < target.key.size(); ++k) {
    const size_t c = target.key[k];
    add(c, action == RowAction::kInsert ? Cell() : has_old ? old_[c] : new_[c], out.key[k]);
  }
  for (size_t c = 0; c < target.parsers.size(); ++c) {
    if (action != RowAction::kUpdate || new_[c].kind != 'u')
      add(c, action == RowAction::kDelete ? Cell() : new_[c], out.row[c]);
    else if (has_old && old_[c].kind == 't')
      add(c, old_[c], out.row[c]);
    else
      out.Keep(c);
  }
  out.End(action);
}

void Decoder::SaveAll() {
  for (Target& target : targets_) {
    if (!target.builder) continue;
    if (!target.saved) target.saved.emplace(kHeldBytes / std::ssize(targets_));
    target.saved->Add(target.builder->Finish());
    target.builder.reset();
  }
  unsaved_bytes_ = 0;
}

void Decoder::MarkStale(Target& target, const std::string& reason) {
  stale_.emplace(target.mirror->name(), reason);
  target.position = UINT64_MAX;
  target.builder.reset();
  target.saved.reset();
}

std::vector<TableChanges> Decoder::TakeChanges() {
  SaveAll();
  std::vector<TableChanges> changes;
  for (Target& target : targets_) {
    if (target.saved)
      changes.push_back({target.mirror, FieldsOf(target.parsers), std::move(*target.saved)});
    target.saved.reset();
  }
  bytes_ = 0;
  return changes;
}

}  // namespace calve::sync::capture
