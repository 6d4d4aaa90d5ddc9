#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "sql/ast.h"
#include "sql/lexer.h"

namespace cowl::sql {

/// How deep a statement may nest. Everything that walks the tree recurses, and so does DuckDB.
inline constexpr int kMaxDepth = 200;

Result<std::vector<ast::Statement>> ParseStatements(std::string_view text);
Result<ast::ExprPtr> ParseExpression(std::string_view text);

ast::ExprPtr MakeLiteral(TypePtr type, std::string text, size_t at);
ast::ExprPtr MakeColumn(ast::Names names, size_t at);

/// Recursive descent over Spark's grammar. The first error sticks, and from then on the parser sees only the
/// end of the text. So every rule returns a tree, and every loop ends, without a check after each step.
class Parser {
 public:
  Parser(std::string_view text, std::vector<Token> tokens) : text_(text), tokens_(std::move(tokens)) {}

  Result<std::vector<ast::Statement>> Script();
  Result<ast::ExprPtr> LoneExpression();

 private:
  /// Counts levels of nesting for as long as it lives.
  class Nesting {
   public:
    explicit Nesting(Parser& parser) : parser_(parser), outer_(parser.depth_) { Deepen(); }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { parser_.depth_ = outer_; }
    void Deepen();

   private:
    Parser& parser_;
    int outer_;
  };

  // parser.cc. A `phrase` is keywords or symbols with spaces between.
  const Token& Peek(size_t ahead = 0) const;
  const Token& Next();
  size_t Here() const { return Peek().at; }
  bool Sees(std::string_view phrase, size_t ahead = 0) const;
  bool SeesAny(std::initializer_list<std::string_view> phrases, size_t ahead = 0) const;
  bool SeesKind(Token::Kind kind, size_t ahead = 0) const { return Peek(ahead).kind == kind; }
  bool SeesName(size_t ahead = 0) const;
  bool SeesEnd() const { return SeesKind(Token::Kind::kEnd) || Sees(";"); }
  bool Accept(std::string_view phrase);
  bool AcceptAny(std::initializer_list<std::string_view> phrases);
  void Expect(std::string_view phrase);
  void Fail(size_t at, const Status& error);
  void Expected(std::string_view what);
  /// Fails, naming the phrase, if one of these is next.
  void Refuse(std::initializer_list<std::string_view> phrases);
  std::string Name();
  ast::Path Path();
  ast::Names NameList();
  std::vector<ast::Path> PathList();
  std::string Alias();
  std::string String();
  TypePtr Type();

  // parse_expression.cc
  ast::ExprPtr Expression();
  ast::ExprPtr NamedExpression();
  ast::Exprs ExpressionList();
  ast::ExprPtr Node(ast::Expr node);
  ast::ExprPtr Call(std::string name, ast::Exprs args, size_t at);
  ast::ExprPtr Junction(bool is_or);
  ast::ExprPtr Negation();
  ast::ExprPtr Predicate();
  ast::ExprPtr IsTest(const ast::ExprPtr& left, size_t at);
  ast::ExprPtr InTest(const ast::ExprPtr& left, size_t at);
  ast::ExprPtr LikeTest(const ast::ExprPtr& left, size_t at);
  ast::ExprPtr Binary(int level);
  ast::ExprPtr Unary();
  ast::ExprPtr Primary();
  ast::ExprPtr Parenthesized();
  ast::ExprPtr Case();
  ast::ExprPtr ColumnOrStar();
  ast::ExprPtr FunctionCall();
  ast::ExprPtr KeywordCall(const std::string& name, size_t at);
  ast::ExprPtr Argument();
  ast::Window Window();
  ast::FrameBound FrameBound();
  std::vector<ast::SortKey> SortKeys();

  // parse_literal.cc
  ast::ExprPtr Literal();
  ast::ExprPtr Number(bool negative, size_t at);
  ast::ExprPtr Interval();

  // parse_query.cc
  bool SeesQuery(size_t ahead = 0) const;
  ast::QueryPtr Query(std::vector<ast::NamedQuery> with = {});
  ast::QueryPtr QueryInParentheses();
  std::vector<ast::NamedQuery> With();
  ast::Query SetOperations(bool intersections);
  ast::Query QueryPrimary();
  ast::Query Values();
  ast::Select Select();
  void GroupBy(ast::Select& select);
  ast::RelationPtr From();
  ast::RelationPtr Joins(ast::RelationPtr left);
  ast::RelationPtr RelationPrimary();
  ast::RelationPtr LateralView(ast::RelationPtr input);
  ast::RelationPtr Pivot(ast::RelationPtr input);
  ast::RelationPtr Unpivot(ast::RelationPtr input);
  ast::RelationPtr Aliased(ast::Relation relation);

  // parse_statement.cc
  ast::Statement Statement();
  ast::Insert Insert(std::vector<ast::NamedQuery> with);
  ast::Target Target();
  std::vector<ast::Assignment> Assignments();
  ast::Merge Merge(std::vector<ast::NamedQuery> with);
  ast::MergeClause MergeClause();
  ast::PartitionSpec PartitionSpec();
  ast::Set Set();
  ast::Show Show();
  ast::Describe Describe();
  ast::Call Compaction();
  ast::Call ProcedureCall();

  // parse_definition.cc
  void Create(ast::Statement& statement);
  void Drop(ast::Statement& statement);
  void Alter(ast::Statement& statement);
  ast::CreateTable CreateTable();
  ast::CreateView CreateView(bool replace);
  ast::CreateIndex CreateIndex();
  FieldPtr ColumnDefinition(std::string name);
  std::vector<FieldPtr> ColumnDefinitions();
  void AddColumns(ast::AlterColumns& alter);
  void AlterColumn(ast::AlterColumns& alter);
  std::optional<std::string> ColumnPosition();
  std::string PropertyName();
  Settings Properties();

  std::string_view text_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
  Status error_;
};

}  // namespace cowl::sql
