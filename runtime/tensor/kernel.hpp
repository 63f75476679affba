#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "opgraft/error.hpp"
#include "runtime/tensor/tensor.hpp"

namespace opgraft::rt {

using Tensors = std::vector<Tensor>;

/// The most bytes in one result of a kernel, and the most multiplications in one call.
constexpr double kMaxKernelBytes = 0x1p33;
constexpr double kMaxKernelWork = 0x1p38;

/// There is no result to give: an index is out of range, ONNX leaves the case undefined, or a mode has no kernel.
class Declined : public Error {
 public:
  enum class Cause : uint8_t {
    Case,      ///< A runtime may have a result, and the kernel may have one for other inputs.
    Invalid,   ///< No runtime has a result for these inputs.
    NoKernel,  ///< No inputs would do.
  };

  explicit Declined(const std::string& why, Cause cause = Cause::Case) : Error(why), reason(why), cause(cause) {}

  std::string reason;
  Cause cause;
  /// The node that the evaluator stopped at, as messages name it, or "".
  std::string node;
  /// Its op's name.
  std::string op;

  std::string text() const { return node.empty() ? reason : "cannot evaluate " + node + ": " + reason; }
};

/// One use of an op on known tensors. Operands go by name whether the opset makes them attributes or inputs, and
/// shapes come from type inference, so one kernel serves every opset and repeats no type rule.
struct KernelCall {
  using Operand = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               std::vector<std::string>, Tensor>;
  struct Output {
    DType dtype = DType::Unknown;
    /// None when it depends on the data.
    std::optional<Shape> shape;
  };

  /// In the order of the op's newest version. An absent input is a false tensor.
  Tensors inputs;
  /// Attributes and inputs, with their defaults filled in. An absent one is left out.
  std::vector<std::pair<std::string, Operand>> named;
  std::vector<Output> outputs;

  // These throw `Declined` when what they are asked for is missing or of another kind.
  bool has(size_t position) const { return position < inputs.size() && inputs[position]; }
  const Tensor& input(size_t position = 0) const;
  bool has(std::string_view name) const;
  Tensor tensor(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  /// An absent list is empty.
  std::vector<int64_t> integers(std::string_view name) const;
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  /// False when absent.
  bool flag(std::string_view name) const { return has(name) && integer(name) != 0; }
  /// Counted from 0, among the first input's axes.
  size_t axis(std::string_view name = "axis") const;
  DType dtype(size_t output = 0) const;
  const Shape& shape(size_t output = 0) const;
};

using Kernel = Tensors (*)(const KernelCall&);

/// By the op's name in the op table; null if there is none.
Kernel find_kernel(std::string_view op);

/// One tensor for each of `call.outputs`, and of that type, or a false one for an optional output that this use of
/// the op does not give. Large results may be deferred. Throws `Declined`.
Tensors run_kernel(Kernel kernel, const KernelCall& call);

/// The same tensor, computed now if it is deferred.
inline Tensor computed(const Tensor& tensor) {
  return tensor.is_deferred() ? Tensor::from_bytes(tensor.dtype(), tensor.shape(), tensor.bytes()) : tensor;
}

}  // namespace opgraft::rt
