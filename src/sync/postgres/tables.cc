#include "sync/postgres/tables.h"

#include "base/json.h"

namespace calve::sync::postgres {
namespace {

// The columns of the index `x`, without those that it only includes.
constexpr const char* kIndexColumns = R"(
  (SELECT json_agg(k.attname ORDER BY i) FROM generate_series(0, x.indnkeyatts - 1) i
   JOIN pg_attribute k ON k.attrelid = x.indrelid AND k.attnum = x.indkey[i]))";

// The version of a column's row in the catalog changes with every ALTER COLUMN. A money column gets
// its decimal places for a modifier.
constexpr const char* kColumns = R"(
  (SELECT json_agg(json_build_object(
     'name', a.attname, 'number', c.oid || '.' || a.attnum, 'type', format_type(a.atttypid, a.atttypmod),
     'required', a.attnotnull AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid
       AND contype = 'n' AND NOT convalidated AND conkey[1] = a.attnum),
     'comment', col_description(c.oid, a.attnum), 'generated', a.attgenerated <> '',
     'id', a.atttypid::int8, 'modifier', a.atttypmod, 'base', b.id::int8, 'arrays', b.arrays,
     'base_modifier', CASE b.id WHEN 790 THEN scale(0::money::numeric) ELSE b.modifier END,
     'stamp', concat(a.xmin, (SELECT md5(string_agg(e.oid || e.enumlabel, ' ' ORDER BY e.oid))
                              FROM pg_enum e WHERE e.enumtypid = b.id))) ORDER BY a.attnum)
   FROM pg_attribute a, LATERAL (
     WITH RECURSIVE t (id, modifier, arrays, depth) AS (
       SELECT a.atttypid, a.atttypmod, 0, 0 UNION ALL
       SELECT CASE y.typtype WHEN 'd' THEN y.typbasetype ELSE y.typelem END,
              CASE y.typtype WHEN 'd' THEN y.typtypmod ELSE t.modifier END,
              t.arrays + (y.typtype <> 'd')::int, t.depth + 1
       FROM t JOIN pg_type y ON y.oid = t.id
       WHERE y.typtype = 'd' OR (y.typinput = 'array_in'::regproc AND y.typdelim = ','))
     SELECT * FROM t ORDER BY depth DESC LIMIT 1) b
   WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped))";

// Takes kIndexColumns and the publication's name. The stamp has the key's id, since a change in the
// log must not be applied by a key that was not unique at the time.
constexpr std::string_view kLeaves = R"(
  (WITH RECURSIVE tree (id, attached) AS (
     SELECT c.oid, '' UNION ALL
     SELECT i.inhrelid, i.xmin::text FROM tree JOIN pg_inherits i ON i.inhparent = tree.id
     WHERE c.relkind = 'p')
   SELECT json_agg(json_build_object(
     'id', l.oid::int8, 'sql', l.oid::regclass::text, 'rows', greatest(l.reltuples, 0)::int8,
     'logged', l.relkind = 'r' AND l.relpersistence = 'p', 'whole', l.relreplident = 'f',
     'key', (SELECT {} FROM pg_index x
             WHERE x.indrelid = l.oid AND x.indisvalid AND x.indimmediate AND CASE l.relreplident
               WHEN 'd' THEN x.indisprimary WHEN 'i' THEN x.indisreplident END),
     'stamp', concat_ws('/', l.oid, attached, l.relreplident,
       (SELECT oid FROM pg_constraint WHERE conrelid = l.oid AND contype = 'p'),
       (SELECT indexrelid FROM pg_index WHERE indrelid = l.oid AND indisreplident),
       (SELECT concat(r.oid, '/', p.xmin) FROM pg_publication_rel r
        JOIN pg_publication p ON p.oid = r.prpubid WHERE r.prrelid = l.oid AND p.pubname = {})))
     ORDER BY l.oid)
   FROM tree JOIN pg_class l ON l.oid = tree.id WHERE l.relkind <> 'p'))";

// Takes kIndexColumns, kColumns, kLeaves, the schema's name and any further condition.
constexpr std::string_view kTables = R"(
  SELECT json_build_object(
    'name', c.relname, 'id', c.oid::int8, 'partitioned', c.relkind = 'p',
    'comment', obj_description(c.oid, 'pg_class'), 'deferrable', NOT x.indimmediate,
    'ancestors', (WITH RECURSIVE up (id) AS (
                    SELECT c.oid UNION SELECT inhparent FROM up JOIN pg_inherits ON inhrelid = id)
                  SELECT json_agg(relname ORDER BY oid) FROM up JOIN pg_class ON oid = id AND oid <> c.oid),
    'key', {}, 'columns', {}, 'leaves', {})::text
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  LEFT JOIN pg_index x ON x.indrelid = c.oid AND x.indisprimary
  WHERE n.nspname = {} {} AND c.relkind IN ('r', 'p') AND NOT c.relispartition ORDER BY c.relname)";

// Compares the snapshot's catalog with the present one, which these functions read and a query
// uses. After TRUNCATE or a rewrite, the snapshot would see an empty table. It takes the table's
// name, its id and those of its leaves.
constexpr std::string_view kIsUnaltered = R"(
  SELECT (to_regclass({0}) = {1}::oid
    AND NOT EXISTS (SELECT FROM pg_class WHERE oid = ANY ('{{{2}}}')
                    AND relfilenode <> coalesce(pg_relation_filenode(oid), 0))
    AND ARRAY(SELECT relid::oid FROM pg_partition_tree({1}::oid) WHERE isleaf ORDER BY 1) =
        ARRAY(SELECT oid FROM pg_class WHERE oid = ANY ('{{{2}}}') AND relispartition ORDER BY 1)
    AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = {1} AND attnum > 0 AND NOT attisdropped
      AND attname <> (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3])
  )::text)";

std::string IdList(const std::vector<uint32_t>& ids) {
  Strings texts;
  for (const uint32_t id : ids) texts.push_back(std::to_string(id));
  return Join(texts, ",");
}

// This holds whatever standard_conforming_strings is.
std::string Literal(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '\\' ? 2 : 1, c);
  return "E" + Quote(escaped, '\'');
}

SourceTable TableOf(const Json& json) {
  SourceTable table{.name = json.at("name"),
                    .comment = Optional<std::string>(json, "comment").value_or(""),
                    .key = Optional<Strings>(json, "key").value_or(Strings()),
                    .id = json.at("id"),
                    .is_partitioned = json.at("partitioned"),
                    .has_deferrable_key = Optional<bool>(json, "deferrable").value_or(false),
                    .ancestors = Optional<Strings>(json, "ancestors").value_or(Strings())};
  for (const Json& column : Items(json, "columns")) {
    table.columns.push_back({.name = column.at("name"),
                             .type = column.at("type"),
                             .required = column.at("required"),
                             .comment = Optional<std::string>(column, "comment").value_or(""),
                             .is_generated = column.at("generated"),
                             .id = column.at("number"),
                             .postgres = {column.at("id"), column.at("modifier"), column.at("base"),
                                          column.at("base_modifier"), column.at("arrays")}});
    table.stamp += column.at("stamp").get<std::string>() + " ";
  }
  for (const Json& leaf : Items(json, "leaves")) {
    table.leaves.push_back({leaf.at("id"), leaf.at("sql"), leaf.at("logged"), leaf.at("whole"),
                            Optional<Strings>(leaf, "key").value_or(Strings())});
    table.stamp += leaf.at("stamp").get<std::string>() + " ";
    table.estimate.rows += leaf.at("rows").get<int64_t>();
  }
  return table;
}

}  // namespace

SourceSchema::SourceSchema(const Ask& ask, const std::string& wanted, const std::string& address) {
  const Json about = ParseJson(
      ask("SELECT json_build_object('database', current_database(), 'default', current_schema(), "
          "'all', (SELECT json_agg(nspname) FROM pg_catalog.pg_namespace), 'tells_id', "
          "has_function_privilege('pg_catalog.pg_control_system()', 'EXECUTE'))::text")
          .at(0));
  name = wanted.empty() ? Optional<std::string>(about, "default").value_or("public") : wanted;
  const Strings all = about.at("all");
  if (std::ranges::count(all, name) == 0)
    Fail(kInvalid, "the source has no schema '{}'{}", name, Suggestion(name, all));
  origin = Format("{}.{}.", about.at("database").get<std::string>(), name);
  // An upgrade changes the id, and a failover the address.
  if (!about.at("tells_id")) return;
  server = {
      DigestOf(ask("SELECT system_identifier::text FROM pg_catalog.pg_control_system()").at(0))};
  if (!address.empty()) server.push_back(DigestOf(address));
}

std::vector<SourceTable> SourceSchema::Tables(const Ask& ask, const std::string& publication,
                                              const std::vector<uint32_t>& ids) const {
  const std::string among = ids.empty() ? "" : Format("AND c.oid IN ({})", IdList(ids));
  std::vector<SourceTable> tables;
  const std::string leaves = Format(kLeaves, kIndexColumns, Literal(publication));
  for (const std::string& text :
       ask(Format(kTables, kIndexColumns, kColumns, leaves, Literal(name), among))) {
    SourceTable& table = tables.emplace_back(TableOf(ParseJson(text)));
    table.origin = origin + table.name;
    table.server = server;
  }
  return tables;
}

std::string SourceSchema::Select(const Ask& ask, const SourceTable& table,
                                 const Selection& selection,
                                 const input::SourceColumns& fetched) const {
  const std::string sql = Format("{}.{}", Quote(name, '"'), Quote(table.name, '"'));
  // A table that others inherit from has its own rows, and each of those tables has a mirror too.
  const std::string from = (table.is_partitioned ? "" : "ONLY ") + sql;
  std::vector<uint32_t> leaves;
  for (const Leaf& leaf : table.leaves) leaves.push_back(leaf.id);
  const auto require = [&](const std::string& test) {
    if (ask(test).at(0) != "true") throw StaleSnapshot(table.name);
  };
  require(Format("SELECT (to_regclass({}) = {}::oid)::text", Literal(sql), table.id));
  // Unlike LOCK TABLE, this needs no right to columns that are excluded.
  ask(Format("SELECT '' FROM {} LIMIT 0", from));
  require(Format(kIsUnaltered, Literal(sql), table.id, IdList(leaves)));
  Strings list;
  for (const input::SourceColumn& column : fetched) {
    const std::string quoted = Quote(column.field.name, '"');
    list.push_back(FormatArguments(column.expression, std::make_format_args(quoted)));
  }
  std::string query = Format("SELECT {} FROM {}", Join(list, ", "), from);
  if (!selection.wants_rows) return query + " LIMIT 0";
  // PostgreSQL spells the years before 1 and after 9999 in its own way.
  if (!selection.cursor || (selection.cursor->type.IsTemporal() &&
                            !IsDigit(ToText(selection.lowest, selection.cursor->type)[0])))
    return query;
  return Format("{0} WHERE {1} >= {2} OR {1} IS NULL", query, Quote(selection.cursor->name, '"'),
                Literal(ToText(selection.lowest, selection.cursor->type)));
}

}  // namespace calve::sync::postgres
