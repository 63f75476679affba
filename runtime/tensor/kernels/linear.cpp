// Products of matrices.

#include "runtime/tensor/kernels/linear.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/tensor/kernels/formula.hpp"
#include "runtime/tensor/kernels/layout.hpp"
#include "runtime/tensor/storage.hpp"

namespace opgraft::rt::kernels {
namespace {

/// A stack of products, each with the positions of its two matrices in their stacks.
struct Products {
  int64_t rows, depth, columns;
  Integers left, right;
};

template <typename Number>
Tensor multiplied(const Tensor& a, const Tensor& b, const Products& products, const Shape& shape) {
  const auto& [rows, depth, columns, left, right] = products;
  const Bytes a_bytes = a.bytes();
  const Bytes b_bytes = b.bytes();
  const Buffer result(extent(shape, 0) * sizeof(Number));
  std::fill_n(result.data(), result.size(), 0);
  for (int64_t i = 0; i < std::ssize(left); ++i) {
    add_product(reinterpret_cast<const Number*>(a_bytes.data.get()) + left[i] * rows * depth,
                reinterpret_cast<const Number*>(b_bytes.data.get()) + right[i] * depth * columns,
                result.data<Number>() + i * rows * columns, rows, depth, columns);
  }
  return Tensor::from_bytes(a.dtype(), shape, result.share());
}

Products plan_products(Shape a, Shape b, const Shape& shape) {
  require(!a.empty() && !b.empty(), "an input is a scalar");
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  Products products{a[a.size() - 2], a.back(), b.back(), {}, {}};
  require(b[b.size() - 2] == products.depth, "its inputs' inner dims differ");
  a.resize(a.size() - 2);
  b.resize(b.size() - 2);
  Shape stack = shape;
  stack.resize(std::max(a.size(), b.size()));
  const int64_t count = affordable_count(shape);
  require(element_count(Shape{extent(stack, 0), products.rows, products.columns}) == count, "its inputs do not fit");
  require_affordable(static_cast<double>(count) * static_cast<double>(products.depth));
  const Integers steps = count_up(extent(stack, 0));
  products.left = View::broadcasting(a, stack).positions(steps);
  products.right = View::broadcasting(b, stack).positions(steps);
  return products;
}

/// Integers are multiplied as doubles, so no sum of products of one element of each may be too large for one.
void require_exact_products(const Tensors& factors) {
  double bound = 1;
  for (const Tensor& factor : factors) {
    require(factor && is_real(factor.dtype()), "an input does not hold real numbers");
    if (is_float(factor.dtype())) continue;
    double total = 0;
    for (const double number : factor.reals()) total += std::abs(number);
    bound *= total;
  }
  require(bound < 0x1p53, "its integers are too large");
}

Tensors matmul(const Call& call) {
  require_exact_products(call.inputs);
  return {matrix_product(call.input(0), call.input(1), call.shape()).cast(call.dtype())};
}

Tensors gemm(const Call& call) {
  require_exact_products({call.input(0), call.input(1)});
  const auto oriented = [&](size_t input, std::string_view flag) {
    Integers axes = count_up(std::ssize(call.input(input).shape()));
    if (!call.flag(flag) || axes.size() < 2) return call.input(input);
    std::iter_swap(axes.end() - 1, axes.end() - 2);
    return transpose(call.input(input), axes);
  };
  const auto scaled = [&](const Tensor& tensor, std::string_view factor) {
    return call.real(factor) == 1 ? tensor : update(tensor, Arithmetic::Multiply, call.tensor(factor));
  };
  Tensor result = scaled(matrix_product(oriented(0, "transA"), oriented(1, "transB"), call.shape()), "alpha");
  if (call.has(2) && call.real("beta") != 0) {
    require_exact_products({call.input(2)});
    result = update(result, Arithmetic::Add, scaled(call.input(2).cast(result.dtype()), "beta"));
  }
  return {result.cast(call.dtype())};
}

/// An operand of Einsum, with a letter for each axis.
struct Term {
  Tensor tensor;
  std::string letters;

  bool has(char letter) const { return letters.find(letter) != std::string::npos; }
};

/// The axes of an ellipsis get the characters from 1 up, counted from the last axis so that they broadcast.
std::string spell_out(std::string letters, size_t rank) {
  const size_t dots = letters.find("...");
  if (dots != std::string::npos) {
    letters.erase(dots, 3);
    for (char axis = 1; letters.size() < rank && axis < ' '; ++axis) letters.insert(dots, 1, axis);
  }
  require(letters.size() == rank, "its equation does not fit its operands");
  return letters;
}

/// Without an arrow, the result has the ellipsis and then the letters that appear once, in order.
std::string implied_result(std::string inputs) {
  std::string result = "...";
  std::sort(inputs.begin(), inputs.end());
  for (const char letter : inputs) {
    if (letter >= 'A' && std::count(inputs.begin(), inputs.end(), letter) == 1) result += letter;
  }
  return result;
}

/// The size of a letter's axis in the term that does not broadcast it.
int64_t size_of(char letter, std::span<const Term> terms) {
  for (const Term& term : terms) {
    const size_t axis = term.letters.find(letter);
    if (axis != std::string::npos && term.tensor.shape()[axis] != 1) return term.tensor.shape()[axis];
  }
  return 1;
}

/// The term with one axis for each of `letters`. A letter that it repeats walks a diagonal.
Tensor arranged(const Term& term, std::string_view letters, std::span<const Term> terms) {
  const View whole = View::of(term.tensor.shape());
  View view;
  for (const char letter : letters) {
    View::Axis axis{size_of(letter, terms), 0};
    for (size_t i = 0; i < term.letters.size(); ++i) {
      if (term.letters[i] != letter || whole.axes[i].size == 1) continue;
      require(whole.axes[i].size == axis.size, "its operands' dims differ");
      axis.stride += whole.axes[i].stride;
    }
    view.axes.push_back(axis);
  }
  return viewed(term.tensor, view);
}

/// One stack of matrix products, which sums over every letter that is not `needed`.
Term contract(const Term& a, const Term& b, std::string_view needed) {
  std::string stack;
  std::string rows;
  std::string columns;
  std::string summed;
  for (const char letter : a.letters + b.letters) {
    std::string& group = needed.find(letter) == std::string::npos ? summed
                         : !b.has(letter)                         ? rows
                         : !a.has(letter)                         ? columns
                                                                  : stack;
    if (group.find(letter) == std::string::npos) group += letter;
  }
  const Term both[] = {a, b};
  const auto sizes = [&](std::string_view letters) {
    Shape shape;
    for (const char letter : letters) shape.push_back(size_of(letter, both));
    return shape;
  };
  const auto size = [&](std::string_view letters) { return extent(sizes(letters), 0); };
  const Tensor left = reshape(arranged(a, stack + rows + summed, both), {size(stack), size(rows), size(summed)});
  const Tensor right = reshape(arranged(b, stack + summed + columns, both), {size(stack), size(summed), size(columns)});
  const std::string letters = stack + rows + columns;
  return {reshape(matrix_product(left, right, {size(stack), size(rows), size(columns)}), sizes(letters)), letters};
}

Tensors einsum(const Call& call) {
  require_exact_products(call.inputs);
  std::string equation = call.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string inputs = equation.substr(0, arrow) + ",";
  const std::string result =
      spell_out(arrow == std::string::npos ? implied_result(inputs) : equation.substr(arrow + 2), call.shape().size());
  std::vector<Term> terms;
  for (size_t start = 0; start < inputs.size(); start = inputs.find(',', start) + 1) {
    const Tensor& tensor = call.input(terms.size());
    terms.push_back({tensor, spell_out(inputs.substr(start, inputs.find(',', start) - start), tensor.shape().size())});
  }
  Term total{exact_tensor(accumulator_for(call.dtype()), {}, {1}), ""};
  for (size_t i = 0; i < terms.size(); ++i) {
    std::string needed = result;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].letters;
    total = contract(total, terms[i], needed);
  }
  return {arranged(total, result, terms).cast(call.dtype())};
}

/// By elimination with the largest pivot, which overwrites the matrix.
double determinant(std::span<double> matrix, int64_t size) {
  double result = 1;
  for (int64_t k = 0; k < size && result != 0; ++k) {
    int64_t pivot = k;
    for (int64_t row = k + 1; row < size; ++row) {
      if (std::abs(matrix[row * size + k]) > std::abs(matrix[pivot * size + k])) pivot = row;
    }
    if (pivot != k) std::swap_ranges(&matrix[k * size], &matrix[k * size] + size, &matrix[pivot * size]);
    result *= pivot == k ? matrix[k * size + k] : -matrix[k * size + k];
    for (int64_t row = k + 1; row < size; ++row) {
      const double factor = matrix[row * size + k] / matrix[k * size + k];
      for (int64_t column = k; column < size; ++column)
        matrix[row * size + column] -= factor * matrix[k * size + column];
    }
  }
  return result;
}

Tensors det(const Call& call) {
  const Shape& shape = call.input().shape();
  require(shape.size() >= 2 && shape.back() == shape[shape.size() - 2], "its input is not square");
  const int64_t size = shape.back();
  require_affordable(static_cast<double>(call.input().count()) * static_cast<double>(size));
  Reals numbers = exact_reals(call.input());
  Reals results(extent(shape, 0, shape.size() - 2));
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = determinant(std::span(numbers).subspan(i * size * size, size * size), size);
  }
  return {exact_tensor(call.dtype(), call.shape(), results)};
}

constexpr Entry kLinearKernels[] = {{"Det", det}, {"Einsum", einsum}, {"Gemm", gemm}, {"MatMul", matmul}};

}  // namespace

Tensor matrix_product(const Tensor& a, const Tensor& b, const Shape& shape) {
  const DType dtype = accumulator_for(a.dtype());
  const Products products = plan_products(a.shape(), b.shape(), shape);
  const Tensors factors{a.cast(dtype), b.cast(dtype)};
  const auto multiply = dtype == DType::F32 ? multiplied<float> : multiplied<double>;
  return when_needed(dtype, shape, factors, [=] { return multiply(factors[0], factors[1], products, shape); });
}

std::span<const Entry> linear_kernels() { return kLinearKernels; }

}  // namespace opgraft::rt::kernels
