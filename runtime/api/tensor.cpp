#include "opgraft/tensor.hpp"

#include <algorithm>

#include "runtime/tensor/tensor.hpp"

namespace opgraft {

Tensor::Tensor(rt::Tensor tensor) : tensor_(std::make_shared<const rt::Tensor>(std::move(tensor))) {}

Tensor::Tensor(Shape shape, std::vector<std::string> strings)
    : Tensor(rt::Tensor::from_strings(std::move(shape), std::move(strings))) {}

Tensor::Tensor(DType dtype, Shape shape, std::string_view bytes)
    : Tensor(rt::Tensor::from_bytes(dtype, std::move(shape), rt::Bytes::copy_of(bytes))) {}

DType Tensor::dtype() const { return tensor_->dtype(); }
const Tensor::Shape& Tensor::shape() const { return tensor_->shape(); }
int64_t Tensor::count() const { return tensor_->count(); }
uint64_t Tensor::byte_size() const { return tensor_->byte_size(); }
const std::vector<std::string>& Tensor::strings() const { return tensor_->strings(); }

Tensor Tensor::cast(DType dtype) const { return dtype == this->dtype() ? *this : Tensor(tensor_->cast(dtype)); }

void Tensor::copy_bytes(void* target) const {
  char* next = static_cast<char*>(target);
  tensor_->stream([&](std::string_view piece) { next = std::copy(piece.begin(), piece.end(), next); });
}

std::string_view name_of(DType dtype) { return info(dtype).name; }

}  // namespace opgraft
