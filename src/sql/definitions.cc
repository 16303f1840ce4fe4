#include "sql/definitions.h"

#include <ranges>
#include "catalog/views.h"

#include "maintain/cleanup.h"
#include "maintain/sharing.h"
#include "sql/statement.h"
#include "table/define/evolve.h"
#include "table/write/retype.h"

namespace calve::sql {
namespace {

// A filesystem catalog can never register the files again, and they would keep the namespace from
// being dropped. So there they go with the table.
void DropTable(Catalog& catalog, const TableName& name, bool purges) {
  std::optional<Table> table;
  if (purges) table = catalog.LoadTable(name);
  if (!purges && catalog.Supports(catalog::Capability::kNamesAreDirectories)) {
    catalog::IgnorePermanentErrors([&] {
      table = catalog.LoadTable(name);
      if (!maintain::OwnsFiles(*table) || !maintain::FindOtherRegistration(catalog, *table).empty())
        table.reset();
    });
  }
  table ? maintain::PurgeTable(catalog, *table) : maintain::DropTable(catalog, name);
}

class Definer {
 public:
  Definer(const std::string& statement, const DefinitionContext& context)
      : text_(statement), in_(statement), context_(context) {}

  std::optional<TypedRows> Run() {
    if (AcceptAll({"ALTER", "TABLE"})) return AlterTable();
    const bool creates = in_.Accept("CREATE");
    if (!creates && !in_.Accept("DROP")) return std::nullopt;
    replaces_ = creates && AcceptAll({"OR", "REPLACE"});
    const std::string kind = Lower(in_.Next().text);
    if (kind != "table" && kind != "view" && kind != "schema") return std::nullopt;
    is_optional_ =
        creates ? !replaces_ && AcceptAll({"IF", "NOT", "EXISTS"}) : AcceptAll({"IF", "EXISTS"});
    if (!in_.Peek().IsName()) return std::nullopt;
    const Strings path = in_.Path();
    if (kind == "schema") {
      const std::optional<Namespace> space = context_.engine.NamespaceOf(path, creates);
      if (!space) return std::nullopt;
      catalog_ = context_.catalog();
      creates ? CreateNamespace(SpellNamespace(*catalog_, *space))
              : DropNamespace(SpellNamespace(*catalog_, *space));
      return TypedRows{};
    }
    if (!Resolve(path)) return std::nullopt;
    if (creates && kind == "table") return CreateTable();
    creates ? CreateView() : Drop(kind == "view");
    return TypedRows{};
  }

 private:
  bool AcceptAll(std::initializer_list<std::string_view> keywords) {
    for (size_t i = 0; const std::string_view keyword : keywords) {
      if (!in_.Peek(i++).Is(keyword)) return false;
    }
    for (size_t i = 0; i < keywords.size(); ++i) in_.Next();
    return true;
  }

  // Returns whether the name is the catalog's, and not DuckDB's.
  bool Resolve(const Strings& path) {
    const std::optional<TableName> name = context_.engine.TableNameOf(path);
    if (!name) return false;
    catalog_ = context_.catalog();
    name_ = *name;
    try {
      name_ = context_.transaction.Spell({catalog_, name_});
    } catch (const Error& error) {
      if (!IsDamage(error)) throw;  // A damaged table can still be dropped.
    }
    return true;
  }

  void ExpectEnd() const {
    if (in_.Peek().kind != Token::kEnd) in_.Expected("the end of the statement");
  }

  // A catalog does such things at once, and cannot take them back.
  void RequireNoTransaction(std::string_view what) const {
    if (context_.transaction.is_explicit)
      Fail(kUnsupported, "{} cannot be rolled back, so run it outside BEGIN and COMMIT", what);
  }

  // Returns the text from a bracket to the one that closes it, or "" if no bracket follows.
  std::string Bracketed() {
    if (!in_.Peek().Is("(")) return "";
    const size_t begin = in_.Peek().begin;
    size_t end = begin;
    for (int depth = 0; end == begin || depth > 0; end = in_.Next().end) {
      if (in_.Peek().kind == Token::kEnd) in_.Expected("')'");
      depth += int{in_.Peek().Is("(")} - int{in_.Peek().Is(")")};
    }
    return text_.substr(begin, end - begin);
  }

  static Strings NamesIn(const std::string& list) {
    TokenReader in(list);
    Strings names;
    while (in.Accept(names.empty() ? "(" : ",")) names.push_back(in.Name());
    if (!list.empty() && !in.Accept(")"))
      Fail(kInvalid,
           "before AS, list only the names of columns; cast them in the query for other types");
    return names;
  }

  // Parses "(key = 'value', …)", or the keys alone.
  Properties ParseProperties(bool has_values = true) {
    Properties properties;
    in_.Expect("(");
    do {
      const std::string key =
          in_.Peek().kind == Token::kString ? in_.Next().text : Join(in_.Path(), ".");
      std::string& value = properties[key];
      if (!has_values) continue;
      in_.Expect("=");
      value = in_.Accept("-") ? "-" : "";
      const Token::Kind kind = in_.Peek().kind;
      if (kind == Token::kSymbol || kind == Token::kEnd) in_.Expected("a value in single quotes");
      value += kind == Token::kWord ? Lower(in_.Next().text) : in_.Next().text;
    } while (in_.Accept(","));
    in_.Expect(")");
    return properties;
  }

  Terms ParseBracketedTerms(bool ordering) {
    in_.Expect("(");
    Terms terms = ParseTerms(in_, ordering);
    in_.Expect(")");
    return terms;
  }

  table::Definition ParseClauses() {
    table::Definition definition{.states_layout = true};
    while (true) {
      if (AcceptAll({"PARTITIONED", "BY"})) {
        definition.partition_by = ParseBracketedTerms(false);
      } else if (AcceptAll({"SORTED", "BY"})) {
        definition.order_by = ParseBracketedTerms(true);
      } else if (in_.Accept("WITH")) {
        definition.properties.merge(ParseProperties());
      } else {
        break;
      }
    }
    if (auto location = definition.properties.extract("location"))
      definition.location = location.mapped();
    if (definition.properties.contains("format-version"))
      definition.format_version =
          static_cast<int>(GetInteger(definition.properties, "format-version", 0));
    return definition;
  }

  std::string ParseQuery() {
    if (in_.Peek().kind == Token::kEnd) in_.Expected("a query");
    const size_t begin = in_.Peek().begin;
    for (; in_.Peek().kind != Token::kEnd; in_.Next()) {
      const std::string_view query(text_.data() + begin, in_.Peek().begin - begin);
      if (in_.Peek(2).kind == Token::kEnd && AcceptAll({"WITH", "DATA"})) return std::string(query);
      if (in_.Peek(3).kind == Token::kEnd && AcceptAll({"WITH", "NO", "DATA"}))
        return Format("FROM ({}\n) LIMIT 0", query);
    }
    return text_.substr(begin);
  }

  void Alter(std::function<Commit(const TableMetadata&)> define) {
    context_.transaction.Add({catalog_, name_},
                             table::PlanMetadataChange(*catalog_, name_, std::move(define)));
  }

  // Changes to columns are left to the engine, which knows the types.
  std::optional<TypedRows> AlterTable() {
    is_optional_ = AcceptAll({"IF", "EXISTS"});
    if (!in_.Peek().IsName()) return std::nullopt;
    const Strings path = in_.Path();
    const bool renames = AcceptAll({"RENAME", "TO"});
    const bool sets = !renames && in_.Accept("SET");
    if ((!renames && !sets && !in_.Accept("RESET")) || !Resolve(path)) return std::nullopt;
    if (is_optional_ && !context_.transaction.Find({catalog_, name_})) return TypedRows{};
    if (renames) {
      Strings to = in_.Path();
      if (to.size() == 1) to.insert(to.begin(), path.begin(), path.end() - 1);
      const std::optional<TableName> name = context_.engine.TableNameOf(to);
      if (!name) Fail(kInvalid, "'{}' names a table of DuckDB's own", Join(to, "."));
      ExpectEnd();
      RequireNoTransaction("RENAME TO");
      catalog_->RenameTable(name_, {SpellNamespace(*catalog_, name->space), name->name});
      return TypedRows{};
    }
    table::Alteration layout;
    Properties properties;
    if (AcceptAll({"PARTITIONED", "BY"})) {
      layout.partition_by = sets ? ParseBracketedTerms(false) : Terms{};
    } else if (AcceptAll({"SORTED", "BY"})) {
      layout.order_by = sets ? ParseBracketedTerms(true) : Terms{};
    } else {
      properties = ParseProperties(sets);
    }
    ExpectEnd();
    Alter([=](const TableMetadata& table) {
      if (properties.empty()) return table::AlterDefinition(table, layout);
      if (sets) return table::ChangeProperties(table, properties, {});
      const auto keys = std::views::keys(properties);
      return table::ChangeProperties(table, {}, {keys.begin(), keys.end()});
    });
    return TypedRows{};
  }

  TypedRows CreateTable() {
    const std::string list = Bracketed();
    table::WriteOptions options{
        .mode = replaces_ ? table::WriteMode::kOverwrite : table::WriteMode::kCreate,
        .definition = ParseClauses()};
    const table::Definition& definition = options.definition;
    const std::string query = in_.Accept("AS") ? ParseQuery() : "";
    if (query.empty() && (list.empty() || in_.Peek().kind != Token::kEnd))
      in_.Expected("columns in brackets, PARTITIONED BY, SORTED BY, WITH or AS");

    const catalog::TableAddress target{catalog_, name_};
    std::optional<Table> old = context_.transaction.Find(target);
    if (old && table::IsUnfinished(*old->metadata) && !query.empty()) old.reset();
    context_.transaction.RecordLookup(target);
    if (old && is_optional_) return {};
    if (!old && catalog_->FindView(name_)) Fail(kTableExists, "'{}' is a view", name_.ToString());
    if (old && replaces_ && !definition.properties.empty()) {
      Alter([updates = definition.properties](const TableMetadata& table) {
        return table::ChangeProperties(table, updates, {});
      });
    }
    if (!query.empty()) return context_.write(target, query, NamesIn(list), options);

    Strings& key = options.definition.identifier_columns;
    const int version = definition.format_version.value_or(old ? old->metadata->format_version : 2);
    const auto columns =
        std::make_shared<table::NoRows>(context_.engine.ColumnsOf(list, version, key));
    options.has_rows = false;
    context_.transaction.Add(target, table::PlanWrite(*catalog_, name_, columns, options));
    if (!old) return {};
    table::ColumnEdit edit{.kind = table::ColumnEdit::kSetIdentifierFields};
    for (const std::string& name : key) edit.field.type.fields.push_back({.name = name});
    Alter([edit](const TableMetadata& table) { return table::EvolveSchema(table, {edit}, {}); });
    return {};
  }

  void CreateView() {
    Strings names = NamesIn(Bracketed());
    in_.Expect("AS");
    std::string query = ParseQuery();
    if (is_optional_ && catalog_->FindView(name_)) return;
    RequireNoTransaction("CREATE VIEW");
    for (std::string& name : names) name = Quote(name, '"');
    if (!names.empty()) query = Format("SELECT * FROM ({}\n) AS v({})", query, Join(names, ", "));
    const catalog::View view = context_.engine.DefineView(name_, query);
    if (!catalog_->Supports(catalog::Capability::kNamesAreDirectories))
      catalog_->EnsureNamespace(name_.space);
    const int64_t now_ms = catalog_->environment().runtime->NowMs();
    catalog_->CreateView(name_, catalog::RequestToCreate(name_, view, now_ms), replaces_);
  }

  void Drop(bool is_view) {
    const bool purges = !is_view && in_.Accept("PURGE");
    if (!in_.Accept("CASCADE")) in_.Accept("RESTRICT");
    ExpectEnd();
    RequireNoTransaction(is_view ? "DROP VIEW" : "DROP TABLE");
    if (is_view && catalog_->DropView(name_)) return;
    const bool is_table = catalog_->FindPointer(name_).has_value();
    if (is_view ? is_table : !is_table && catalog_->FindView(name_))
      Fail(kInvalid, "'{}' is a {}", name_.ToString(),
           is_view ? "table; use DROP TABLE" : "view; use DROP VIEW");
    if (!is_table && is_optional_) return;
    if (is_view) Fail(kNoSuchTable, "there is no view '{}'", name_.ToString());
    DropTable(*catalog_, name_, purges);
  }

  void CreateNamespace(const Namespace& space) {
    const Properties properties = in_.Accept("WITH") ? ParseProperties() : Properties{};
    ExpectEnd();
    if (is_optional_ && catalog_->FindNamespace(space)) return;
    RequireNoTransaction("CREATE SCHEMA");
    catalog_->EnsureNamespace({space.begin(), space.end() - 1});
    try {
      catalog_->CreateNamespace(space, properties);
    } catch (const Error& error) {
      if (error.kind() != kNamespaceExists || !is_optional_) throw;
    }
  }

  void DropNamespace(const Namespace& root) {
    const bool cascades = in_.Accept("CASCADE");
    if (!cascades) in_.Accept("RESTRICT");
    ExpectEnd();
    RequireNoTransaction("DROP SCHEMA");
    if (is_optional_ && !catalog_->FindNamespace(root)) return;
    catalog_->LoadNamespace(root);
    if (!cascades) return catalog_->DropNamespace(root);
    for (const Namespace& space : catalog_->NamespacesFrom(root) | std::views::reverse) {
      // A namespace that existed only through its contents has gone with them.
      if (!catalog_->FindNamespace(space)) continue;
      for (const std::string& view : catalog_->ListViews(space)) catalog_->DropView({space, view});
      for (const std::string& table : catalog_->ListTables(space))
        DropTable(*catalog_, {space, table}, false);
      if (catalog_->FindNamespace(space)) catalog_->DropNamespace(space);
    }
  }

  const std::string& text_;
  TokenReader in_;
  const DefinitionContext& context_;
  bool replaces_ = false;
  bool is_optional_ = false;  // IF EXISTS, or IF NOT EXISTS.
  std::shared_ptr<Catalog> catalog_;
  TableName name_;
};

}  // namespace

std::optional<TypedRows> RunDefinition(const std::string& statement,
                                       const DefinitionContext& context) {
  return Definer(statement, context).Run();
}

}  // namespace calve::sql
