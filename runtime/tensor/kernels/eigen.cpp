// Apart from the rest, because Eigen is slow to compile.

#include <Eigen/Core>

#include "runtime/tensor/kernels/linear.hpp"

namespace opgraft::rt::kernels {
namespace {

template <typename Number>
void add_scaled_rows(const Number* a, const Number* b, Number* result, int64_t rows, int64_t depth, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    Number* __restrict target = result + row * columns;
    for (int64_t k = 0; k < depth; ++k) {
      const Number factor = a[row * depth + k];
      for (int64_t column = 0; column < columns; ++column) target[column] += factor * b[k * columns + column];
    }
  }
}

}  // namespace

void add_product(const float* a, const float* b, float* result, int64_t rows, int64_t depth, int64_t columns) {
  if (rows == 1 || depth == 1) return add_scaled_rows(a, b, result, rows, depth, columns);
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Eigen::Map<Matrix>(result, rows, columns).noalias() +=
      Eigen::Map<const Matrix>(a, rows, depth) * Eigen::Map<const Matrix>(b, depth, columns);
}

void add_product(const double* a, const double* b, double* result, int64_t rows, int64_t depth, int64_t columns) {
  add_scaled_rows(a, b, result, rows, depth, columns);
}

}  // namespace opgraft::rt::kernels
