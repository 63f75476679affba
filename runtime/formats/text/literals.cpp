#include "runtime/formats/text/literals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "lang/quote.hpp"
#include "runtime/support/number.hpp"
#include "runtime/tensor/convert.hpp"

namespace opgraft::rt::text {
namespace {

using lang::Expr;
using Kind = Expr::Kind;

/// A tensor of a higher rank is one flat list.
constexpr size_t kMaxNestedRank = 8;
/// One element stands for all of a tensor whose size is between these.
constexpr int64_t kMaxRepeatedElements = 8;
constexpr int64_t kMaxFilledElements = 8192;

bool is_negation(const Expr& expr) { return expr.kind == Kind::Unary && expr.op == lang::Operator::Negate; }

bool same_bits(double a, double b) { return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b); }

std::string bits_text(std::string_view bytes) {
  std::string text = "bits(\"";
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text + "\")";
}

std::optional<std::string> read_bits(const Expr& expr, uint64_t size) {
  const auto digits = string_argument_of(expr, "bits");
  if (!digits) return std::nullopt;
  if (digits->size() != 2 * size)
    lang::fail(expr.span, fmt::format("expected {} digits, found {}", 2 * size, digits->size()));
  std::string bytes;
  for (const char* at = digits->data(); bytes.size() < size; at += 2) {
    unsigned char byte = 0;
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) lang::fail(expr.span, "`bits` takes hexadecimal digits");
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

/// The number of `dtype`'s precision, as a double, that has the fewest decimal digits.
double shortest(double number, DType dtype) {
  if (dtype == DType::F64 || !std::isfinite(number)) return number;
  // Whole numbers read best as they are: 65504, not 65500.
  if (std::abs(number) < 1e7 && number == std::trunc(number)) return number;
  for (int digits = 1; digits <= std::numeric_limits<float>::max_digits10; ++digits) {
    const double rounded = parse_number<double>(fmt::format("{:.{}g}", number, digits)).value_or(number);
    if (round_to(dtype, rounded) == number) return rounded;
  }
  return number;
}

std::string dtype_text(DType dtype) {
  if (dtype == DType::Unknown) return "?";
  const auto number = static_cast<int32_t>(dtype);
  return static_cast<size_t>(number) < all_dtypes().size() ? std::string(info(dtype).name)
                                                           : fmt::format("dtype({})", number);
}

std::optional<DType> read_dtype(const Expr& expr) {
  if (expr.kind == Kind::Unknown) return DType::Unknown;
  if (expr.kind == Kind::Name) return dtype_named(expr.text);
  const Expr* argument = argument_of(expr, "dtype");
  const auto number = argument == nullptr ? std::nullopt : read_integer(*argument);
  return number && std::in_range<int32_t>(*number) ? std::optional(static_cast<DType>(*number)) : std::nullopt;
}

std::string dim_text(Dim dim) {
  if (dim.is_constant()) return dim.text();
  if (!dim.name().empty()) return lang::quote_name(dim.name());
  // A formula reads back only if each of its symbols is a plain name.
  bool is_plain = dim.youngest() == 0;
  dim.evaluate([&](Dim symbol) {
    is_plain &= lang::quote_name(symbol.name()) == symbol.name();
    return 1;
  });
  return is_plain ? dim.text() : "?";
}

std::optional<Dim> read_dim(const Expr& expr, DimPool& dims) {
  if (const auto number = read_integer(expr)) return Dim(*number);
  if (expr.kind == Kind::Unknown || expr.span.text() == "_") return dims.fresh();
  if (expr.kind == Kind::Name) return expr.text.empty() ? dims.fresh() : dims.named(expr.text);
  std::vector<Dim> operands;
  for (const Expr& child : expr.children) {
    const auto operand = read_dim(child, dims);
    if (!operand) return std::nullopt;
    operands.push_back(*operand);
  }
  if (is_negation(expr)) return dims.subtract(0, operands[0]);
  if (expr.kind == Kind::Call && !operands.empty() && (expr.text == "min" || expr.text == "max")) {
    Dim result = operands[0];
    for (const Dim operand : operands)
      result = expr.text == "min" ? dims.min(result, operand) : dims.max(result, operand);
    return result;
  }
  if (expr.kind != Kind::Binary) return std::nullopt;
  switch (expr.op) {
    case lang::Operator::Add: return dims.add(operands[0], operands[1]);
    case lang::Operator::Subtract: return dims.subtract(operands[0], operands[1]);
    case lang::Operator::Multiply: return dims.multiply(operands[0], operands[1]);
    case lang::Operator::FloorDivide: return dims.floor_divide(operands[0], operands[1]);
    case lang::Operator::Modulo: return dims.modulo(operands[0], operands[1]);
    default: return std::nullopt;
  }
}

std::string tensor_type_text(const Type& type) {
  std::string text = dtype_text(type.dtype);
  if (!type.shape) return type.dtype == DType::Unknown ? "?[*?]" : text;
  text += '[';
  append_list(text, *type.shape, dim_text);
  return text + ']';
}

std::optional<Type> read_tensor_type(const Expr& expr, DimPool& dims) {
  const auto dtype = read_dtype(expr.kind == Kind::Index ? expr.children[0] : expr);
  if (!dtype) return std::nullopt;
  Type type{.kind = Type::Kind::Tensor, .dtype = *dtype};
  if (expr.kind != Kind::Index) return type;
  const std::span<const Expr> indices = std::span(expr.children).subspan(1);
  if (indices.size() == 1 && indices[0].kind == Kind::Spread && indices[0].children[0].kind == Kind::Unknown)
    return type;
  std::vector<Dim>& shape = type.shape.emplace();
  for (const Expr& index : indices) {
    const auto dim = read_dim(index, dims);
    if (!dim) return std::nullopt;
    shape.push_back(*dim);
  }
  return type;
}

/// `sequence(T)`, `optional(T)` and `map(key, T)`. `T` is left out where the file leaves it out.
std::optional<TypeId> read_container(const Expr& call, Type::Kind kind, TypePool& types) {
  Type type{.kind = kind};
  std::span<const Expr> arguments = call.children;
  if (kind == Type::Kind::Map) {
    const auto key = arguments.empty() ? std::nullopt : read_dtype(arguments[0]);
    if (!key) return std::nullopt;
    type.dtype = *key;
    arguments = arguments.subspan(1);
  }
  if (!arguments.empty()) {
    const auto item = arguments.size() == 1 ? read_type(arguments[0], types) : std::nullopt;
    if (!item) return std::nullopt;
    type.item = *item;
  }
  return types.intern(std::move(type));
}

void append_nested(std::string& out, std::span<const int64_t> shape, std::span<const std::string>& items) {
  if (shape.empty()) {
    out += items.front();
    items = items.subspan(1);
    return;
  }
  out += '[';
  for (int64_t i = 0; i < shape[0]; ++i) {
    if (i > 0) out += ", ";
    append_nested(out, shape.subspan(1), items);
  }
  out += ']';
}

/// Each element, or none if these numbers would not give the tensor's bits again.
std::optional<std::vector<std::string>> items_of(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  std::vector<std::string> items;
  if (dtype == DType::String) {
    for (const std::string& text : tensor.strings()) items.push_back(lang::quote(text));
  } else if (is_float(dtype)) {
    std::vector<double> numbers = tensor.reals();
    for (double& number : numbers) {
      number = std::isnan(number) ? std::numeric_limits<double>::quiet_NaN() : shortest(number, dtype);
      items.push_back(real_text(number, DType::F64));
    }
    if (Tensor::from_reals(dtype, tensor.shape(), numbers) != tensor) return std::nullopt;
  } else if (is_real(dtype)) {
    const std::vector<int64_t> numbers = tensor.integers();
    if (Tensor::from_integers(dtype, tensor.shape(), numbers) != tensor) return std::nullopt;
    for (const int64_t number : numbers) {
      if (dtype == DType::Bool) {
        items.emplace_back(number != 0 ? "true" : "false");
      } else {
        items.push_back(dtype == DType::U64 ? std::to_string(static_cast<uint64_t>(number)) : std::to_string(number));
      }
    }
  } else {
    return std::nullopt;
  }
  return items;
}

/// False unless the lists nest as the shape does.
bool gather(const Expr& expr, std::span<const int64_t> shape, std::vector<const Expr*>& leaves) {
  if (shape.empty()) {
    leaves.push_back(&expr);
    return expr.kind != Kind::List;
  }
  return expr.kind == Kind::List && std::ssize(expr.children) == shape[0] &&
         std::all_of(expr.children.begin(), expr.children.end(),
                     [&](const Expr& child) { return gather(child, shape.subspan(1), leaves); });
}

template <typename Item, typename Read>
std::optional<std::vector<Item>> read_all(std::span<const Expr* const> leaves, Read read) {
  std::vector<Item> items;
  items.reserve(leaves.size());
  for (const Expr* leaf : leaves) {
    std::optional<Item> item = read(*leaf);
    if (!item) return std::nullopt;
    items.push_back(std::move(*item));
  }
  return items;
}

std::optional<Tensor> read_integers(std::span<const Expr* const> leaves, DType dtype, const Shape& shape) {
  const auto numbers = read_all<int64_t>(leaves, [dtype](const Expr& leaf) -> std::optional<int64_t> {
    if (dtype == DType::Bool && leaf.kind == Kind::Bool) return leaf.integer;
    if (dtype != DType::U64) return read_integer(leaf);
    return leaf.kind == Kind::Integer && leaf.span.text()[0] != '-' ? std::optional(leaf.integer) : std::nullopt;
  });
  if (!numbers) return std::nullopt;
  Tensor tensor = Tensor::from_integers(dtype, shape, *numbers);
  const std::vector<int64_t> stored = tensor.integers();
  const auto wrong = std::mismatch(stored.begin(), stored.end(), numbers->begin()).first;
  if (wrong == stored.end()) return tensor;
  const lang::Span leaf = leaves[static_cast<size_t>(wrong - stored.begin())]->span;
  lang::fail(leaf, fmt::format("{} does not fit in {}", leaf.text(), info(dtype).name));
}

}  // namespace

const Expr* argument_of(const Expr& expr, std::string_view function) {
  const bool is_it = expr.kind == Kind::Call && expr.children.size() == 1 && expr.span.text().starts_with(function) &&
                     expr.text == function;
  return is_it ? expr.children.data() : nullptr;
}

std::optional<std::string_view> string_argument_of(const Expr& expr, std::string_view function) {
  const Expr* argument = argument_of(expr, function);
  return argument != nullptr && argument->kind == Kind::String ? std::optional(argument->text) : std::nullopt;
}

std::optional<int64_t> read_integer(const Expr& expr) {
  const Expr& digits = is_negation(expr) ? expr.children[0] : expr;
  if (digits.kind != Kind::Integer || (digits.integer < 0 && digits.span.text()[0] != '-')) return std::nullopt;
  return is_negation(expr) ? -digits.integer : digits.integer;
}

std::string real_text(double number, DType dtype) {
  if (std::isnan(number) && !same_bits(number, std::numeric_limits<double>::quiet_NaN())) {
    const auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
    return bits_text({bytes.data(), bytes.size()});
  }
  const std::string text = fmt::format("{}", shortest(number, dtype));
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::optional<double> read_real(const Expr& expr) {
  if (const auto number = read_integer(expr)) return static_cast<double>(*number);
  if (expr.kind == Kind::Float) return expr.real;
  if (is_negation(expr) && expr.children[0].kind == Kind::Float) return -expr.children[0].real;
  const auto bytes = read_bits(expr, sizeof(double));
  if (!bytes) return std::nullopt;
  double number = 0;
  bytes->copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

std::string type_text(const TypePool& types, TypeId id) {
  const Type& type = types[id ? id : TypePool::kUnknown];
  const std::string item = type.item ? type_text(types, type.item) : "";
  switch (type.kind) {
    case Type::Kind::Tensor: return tensor_type_text(type);
    case Type::Kind::Sequence: return "sequence(" + item + ")";
    case Type::Kind::Optional: return "optional(" + item + ")";
    case Type::Kind::Map: return "map(" + dtype_text(type.dtype) + (type.item ? ", " : "") + item + ")";
    case Type::Kind::Sparse: return "sparse(" + tensor_type_text(type) + ")";
    case Type::Kind::Opaque: return "opaque()";
    case Type::Kind::Unknown: break;
  }
  return "?";
}

std::string type_text(const Tensor& tensor) {
  return tensor_type_text(
      {.dtype = tensor.dtype(), .shape = std::vector<Dim>(tensor.shape().begin(), tensor.shape().end())});
}

std::optional<TypeId> read_type(const Expr& expr, TypePool& types) {
  if (expr.kind == Kind::Unknown) return TypePool::kUnknown;
  if (expr.kind == Kind::Call) {
    if (expr.text == "sequence") return read_container(expr, Type::Kind::Sequence, types);
    if (expr.text == "optional") return read_container(expr, Type::Kind::Optional, types);
    if (expr.text == "map") return read_container(expr, Type::Kind::Map, types);
    if (expr.text == "opaque" && expr.children.empty()) return types.intern({.kind = Type::Kind::Opaque});
  }
  const Expr* sparse = argument_of(expr, "sparse");
  std::optional<Type> type = read_tensor_type(sparse != nullptr ? *sparse : expr, types.dims);
  if (!type) return std::nullopt;
  if (sparse != nullptr) type->kind = Type::Kind::Sparse;
  return types.intern(std::move(*type));
}

std::string elements_text(const Tensor& tensor) {
  if (tensor.count() == 0) return "[]";
  const auto items = items_of(tensor);
  if (!items) return bits_text(tensor.bytes().view());
  const bool is_uniform = std::equal(items->begin() + 1, items->end(), items->begin());
  if (is_uniform && tensor.count() > kMaxRepeatedElements && tensor.count() <= kMaxFilledElements)
    return items->front();
  // Brackets round every element would hide them.
  const bool is_flat = tensor.shape().size() > kMaxNestedRank || (tensor.count() > 1 && tensor.shape().back() == 1);
  std::string text;
  std::span<const std::string> rest = *items;
  append_nested(text, is_flat ? Shape{tensor.count()} : tensor.shape(), rest);
  return text;
}

std::optional<Tensor> read_elements(const Expr& expr, DType dtype, const Shape& shape) {
  const int64_t count = element_count(shape).value();
  if (dtype != DType::String) {
    if (const auto bytes = read_bits(expr, packed_size(dtype, count))) {
      return Tensor::from_bytes(dtype, shape, Bytes::copy_of(*bytes));
    }
  }
  std::vector<const Expr*> leaves;
  if (expr.kind != Kind::List && count > 0 && count <= kMaxFilledElements) {
    leaves.assign(static_cast<size_t>(count), &expr);
  } else if (!gather(expr, shape, leaves)) {
    leaves.clear();
    if (!gather(expr, {&count, 1}, leaves)) return std::nullopt;
  }
  if (dtype == DType::String) {
    auto strings = read_all<std::string>(leaves, [](const Expr& leaf) {
      return leaf.kind == Kind::String ? std::optional<std::string>(leaf.text) : std::nullopt;
    });
    return strings ? std::optional(Tensor::from_strings(shape, std::move(*strings))) : std::nullopt;
  }
  if (count == 0) return Tensor::from_bytes(dtype, shape, Bytes::copy_of(""));
  if (!is_float(dtype)) return is_real(dtype) ? read_integers(leaves, dtype, shape) : std::nullopt;
  const auto numbers = read_all<double>(leaves, read_real);
  return numbers ? std::optional(Tensor::from_reals(dtype, shape, *numbers)) : std::nullopt;
}

}  // namespace opgraft::rt::text
