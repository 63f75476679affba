// Reads what stands after `name =` in a call, and the entries of a `with`.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "lang/ops.hpp"
#include "runtime/formats/text/data.hpp"
#include "runtime/graph/model.hpp"

namespace opgraft::rt::text {

/// The entries of one `with`. Settings are taken out one by one, and the rest are notes.
class Entries {
 public:
  explicit Entries(std::span<const lang::Expr> keywords);

  std::optional<std::string_view> take_string(std::string_view key);
  int take_number(std::string_view key);
  bool take_flag(std::string_view key);
  /// Those that start with `prefix`, without it. Throws for a key that no note can have.
  Notes take_notes(std::string_view prefix = "");

 private:
  const lang::Expr* take(std::string_view key);

  std::vector<const lang::Expr*> keywords_;
};

/// An expression apart from its `with`.
struct Noted {
  explicit Noted(lang::Expr& whole);

  lang::Expr& expr;
  Entries entries;
};

/// Reads the literals of one file into its model.
class LiteralReader {
 public:
  explicit LiteralReader(Model& model) : model_(model) {}

  void open_data(std::string_view location, lang::Span span);

  /// None unless the type has a dtype and constant dims, and the elements are literal or in the data file.
  std::optional<Tensor> tensor(TypeId type, const lang::Expr& elements);

  /// A body is a `GraphId` that is none, for the caller to fill. Integers become floats, and `[]` gets its kind,
  /// where `version` says so.
  std::optional<Attribute> attribute(std::string_view name, lang::Expr& value, const Op& op,
                                     const lang::OpVersion* version);

 private:
  std::optional<Attribute::Data> single(const lang::Expr& value, const Op& op, bool is_real);
  std::optional<Attribute::Data> list(const lang::Expr& value, const Op& op, lang::OperandKind kind);

  Model& model_;
  std::optional<DataReader> data_;
};

}  // namespace opgraft::rt::text
