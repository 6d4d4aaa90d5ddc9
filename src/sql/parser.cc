#include "sql/parser.h"

#include <algorithm>
#include <array>

#include <arrow/type_fwd.h>

#include "base/errors.h"
#include "base/text.h"

namespace cowl::sql {
namespace {

using TokenKind = Token::Kind;

/// Words that cannot be an alias without AS, because they start or continue a clause.
constexpr auto kClauseWords = std::to_array<std::string_view>(
    {"anti",  "cluster", "cross", "distribute", "except", "from",      "full",        "group",   "having",
     "inner", "join",    "left",  "lateral",    "limit",  "intersect", "minus",       "natural", "offset",
     "on",    "order",   "pivot", "qualify",    "right",  "select",    "semi",        "set",     "sort",
     "union", "unpivot", "using", "when",       "where",  "window",    "tablesample", "for"});

}  // namespace

Result<std::vector<ast::Statement>> ParseStatements(std::string_view text) {
  ARROW_ASSIGN_OR_RAISE(auto tokens, Tokenize(text));
  return Parser(text, std::move(tokens)).Script();
}

Result<ast::ExprPtr> ParseExpression(std::string_view text) {
  ARROW_ASSIGN_OR_RAISE(auto tokens, Tokenize(text));
  return Parser(text, std::move(tokens)).LoneExpression();
}

ast::ExprPtr MakeLiteral(TypePtr type, std::string text, size_t at) {
  return std::make_shared<ast::Expr>(ast::Expr{.at = at, .text = std::move(text), .type = std::move(type)});
}

ast::ExprPtr MakeColumn(ast::Names names, size_t at) {
  return std::make_shared<ast::Expr>(
      ast::Expr{.kind = ast::Expr::Kind::kColumn, .at = at, .names = std::move(names)});
}

Result<std::vector<ast::Statement>> Parser::Script() {
  std::vector<ast::Statement> statements;
  while (!SeesKind(TokenKind::kEnd)) {
    if (Accept(";")) continue;
    statements.push_back(Statement());
    if (!SeesEnd()) Expected("the end of the statement");
  }
  ARROW_RETURN_NOT_OK(error_);
  return statements;
}

Result<ast::ExprPtr> Parser::LoneExpression() {
  ast::ExprPtr expression = Expression();
  if (!SeesKind(TokenKind::kEnd)) Expected("the end of the expression");
  ARROW_RETURN_NOT_OK(error_);
  return expression;
}

void Parser::Nesting::Deepen() {
  if (++parser_.depth_ > kMaxDepth) {
    parser_.Fail(parser_.Here(), InvalidInput("the statement nests more than ", kMaxDepth, " levels deep"));
  }
}

const Token& Parser::Peek(size_t ahead) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }

const Token& Parser::Next() {
  const Token& token = Peek();
  if (token.kind != TokenKind::kEnd) ++next_;
  return token;
}

bool Parser::Sees(std::string_view phrase, size_t ahead) const {
  const Token& token = Peek(ahead);
  if (token.kind != TokenKind::kWord && token.kind != TokenKind::kSymbol) return false;
  const size_t space = phrase.find(' ');
  return EqualsIgnoreCase(token.text, phrase.substr(0, space)) &&
         (space == std::string_view::npos || Sees(phrase.substr(space + 1), ahead + 1));
}

bool Parser::SeesAny(std::initializer_list<std::string_view> phrases, size_t ahead) const {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return Sees(phrase, ahead); });
}

bool Parser::SeesName(size_t ahead) const {
  return SeesKind(TokenKind::kWord, ahead) || SeesKind(TokenKind::kQuotedName, ahead);
}

bool Parser::Accept(std::string_view phrase) {
  if (!Sees(phrase)) return false;
  next_ += std::ranges::count(phrase, ' ') + 1;
  return true;
}

bool Parser::AcceptAny(std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return Accept(phrase); });
}

void Parser::Expect(std::string_view phrase) {
  if (!Accept(phrase)) Expected(Quoted(phrase));
}

void Parser::Fail(size_t at, const Status& error) {
  if (error_.ok()) error_ = Locate(error, text_, at);
  next_ = tokens_.size() - 1;
}

void Parser::Expected(std::string_view what) {
  const Token& token = Peek();
  const std::string found = token.kind == TokenKind::kEnd      ? "the end of the text"
                            : token.kind == TokenKind::kString ? "the string " + Quoted(token.text)
                                                               : Quoted(token.text);
  Fail(token.at, InvalidInput("syntax error: expected ", what, " but found ", found));
}

void Parser::Refuse(std::initializer_list<std::string_view> phrases) {
  for (const std::string_view phrase : phrases) {
    if (Sees(phrase)) Fail(Here(), Unsupported(Upper(phrase), " is not supported"));
  }
}

std::string Parser::Name() {
  if (!SeesName()) Expected("a name");
  return Next().text;
}

ast::Path Parser::Path() {
  ast::Path path{.at = Here()};
  do {
    path.parts.push_back(Name());
  } while (Accept("."));
  return path;
}

ast::Names Parser::NameList() {
  ast::Names names;
  Expect("(");
  do {
    names.push_back(Name());
    if (Accept("comment")) String();
  } while (Accept(","));
  Expect(")");
  return names;
}

std::vector<ast::Path> Parser::PathList() {
  std::vector<ast::Path> paths;
  const bool enclosed = Accept("(");
  do {
    paths.push_back(Path());
  } while (Accept(","));
  if (enclosed) Expect(")");
  return paths;
}

std::string Parser::Alias() {
  if (Accept("as")) return Name();
  if (!SeesName() || std::ranges::any_of(kClauseWords, [&](std::string_view word) { return Sees(word); })) {
    return "";
  }
  return Name();
}

std::string Parser::String() {
  if (!SeesKind(TokenKind::kString)) Expected("a string in quotes");
  std::string text;
  while (SeesKind(TokenKind::kString)) text += Next().text;
  return text;
}

TypePtr Parser::Type() {
  const size_t start = Here();
  if (Accept("void")) return arrow::null();
  Refuse({"interval"});
  if (!SeesName()) Expected("a type");
  size_t end = Next().end;
  // A type is one word and whatever its brackets enclose.
  for (int depth = 0; (depth > 0 || SeesAny({"(", "<"})) && !SeesEnd();) {
    depth += SeesAny({"(", "<"}) ? 1 : SeesAny({")", ">"}) ? -1 : 0;
    end = Next().end;
    if (depth == 0) break;
  }
  if (!error_.ok()) return arrow::null();
  auto type = ParseType(text_.substr(start, end - start));
  if (type.ok()) return *type;
  Fail(start, type.status());
  return arrow::null();
}

}  // namespace cowl::sql
