// The fields of onnx-ml.proto, and the notes that hold what a `Model` has no place for.
#pragma once

#include <array>
#include <cstdint>
#include <protozero/types.hpp>
#include <string_view>

#include "runtime/graph/notes.hpp"
#include "runtime/tensor/dtype.hpp"

namespace opgraft::rt::onnx {

using Wire = protozero::pbf_wire_type;

/// A field's number and wire type, as the file has them. A known number with another wire type is an unknown field.
using Key = uint32_t;

constexpr Key varint(uint32_t number) { return protozero::tag_and_type(number, Wire::varint); }
constexpr Key fixed32(uint32_t number) { return protozero::tag_and_type(number, Wire::fixed32); }
constexpr Key fixed64(uint32_t number) { return protozero::tag_and_type(number, Wire::fixed64); }
constexpr Key delimited(uint32_t number) { return protozero::tag_and_type(number, Wire::length_delimited); }
constexpr uint32_t number_of(Key key) { return key >> 3U; }
constexpr Wire wire_of(Key key) { return static_cast<Wire>(key & 7U); }
/// The other spelling of a repeated number.
constexpr Key packed(Key key) { return delimited(number_of(key)); }

/// Where a message keeps its doc string and its metadata; 0 for neither.
struct Described {
  Key doc = 0;
  Key metadata = 0;
};

namespace model_proto {
constexpr Key kIrVersion = varint(1), kProducerName = delimited(2), kProducerVersion = delimited(3),
              kDomain = delimited(4), kModelVersion = varint(5), kGraph = delimited(7), kOpset = delimited(8),
              kTraining = delimited(20), kFunction = delimited(25);
constexpr Described kDescribed{delimited(6), delimited(14)};
}  // namespace model_proto

namespace opset_proto {
constexpr Key kDomain = delimited(1), kVersion = varint(2);
}

namespace function_proto {
constexpr Key kName = delimited(1), kInput = delimited(4), kOutput = delimited(5), kParameter = delimited(6),
              kNode = delimited(7), kOpset = delimited(9), kDomain = delimited(10), kDefault = delimited(11),
              kRecord = delimited(12), kOverload = delimited(13);
constexpr Described kDescribed{delimited(8), delimited(14)};
}  // namespace function_proto

namespace graph_proto {
constexpr Key kNode = delimited(1), kName = delimited(2), kInitializer = delimited(5), kInput = delimited(11),
              kOutput = delimited(12), kRecord = delimited(13), kQuantization = delimited(14), kSparse = delimited(15);
constexpr Described kDescribed{delimited(10), delimited(16)};
}  // namespace graph_proto

namespace node_proto {
constexpr Key kInput = delimited(1), kOutput = delimited(2), kName = delimited(3), kOp = delimited(4),
              kAttribute = delimited(5), kDomain = delimited(7), kOverload = delimited(8), kDevices = delimited(10);
constexpr Described kDescribed{delimited(6), delimited(9)};
}  // namespace node_proto

namespace attribute_proto {
constexpr Key kName = delimited(1), kKind = varint(20), kReference = delimited(21);
constexpr Described kDescribed{delimited(13)};

enum class Kind : uint8_t {
  Undefined,
  Float,
  Int,
  String,
  Tensor,
  Graph,
  Floats,
  Ints,
  Strings,
  Tensors,
  Graphs,
  Sparse,
  Sparses,
  Type,
  Types
};
struct KindInfo {
  std::string_view name;
  /// The field that holds a value of this kind.
  Key key;
};
constexpr std::array<KindInfo, 15> kKinds{{{"undefined", 0},
                                           {"float", fixed32(2)},
                                           {"int", varint(3)},
                                           {"string", delimited(4)},
                                           {"tensor", delimited(5)},
                                           {"graph", delimited(6)},
                                           {"floats", fixed32(7)},
                                           {"ints", varint(8)},
                                           {"strings", delimited(9)},
                                           {"tensors", delimited(10)},
                                           {"graphs", delimited(11)},
                                           {"sparse_tensor", delimited(22)},
                                           {"sparse_tensors", delimited(23)},
                                           {"type", delimited(14)},
                                           {"types", delimited(15)}}};
constexpr Key key_of(Kind kind) { return kKinds[static_cast<size_t>(kind)].key; }
}  // namespace attribute_proto

namespace port_proto {
constexpr Key kName = delimited(1), kType = delimited(2);
constexpr Described kDescribed{delimited(3), delimited(4)};
}  // namespace port_proto

namespace tensor_proto {
constexpr Key kDim = varint(1), kDType = varint(2), kSegment = delimited(3), kFloat = fixed32(4), kInt32 = varint(5),
              kString = delimited(6), kInt64 = varint(7), kName = delimited(8), kRaw = delimited(9),
              kDouble = fixed64(10), kUint64 = varint(11), kExternal = delimited(13), kLocation = varint(14);
constexpr Described kDescribed{delimited(12), delimited(16)};
constexpr uint64_t kLocationExternal = 1;

/// The field that lists a tensor's elements when they are not raw bytes.
constexpr Key typed_key(DType dtype) {
  switch (dtype) {
    case DType::F32:
    case DType::C64: return kFloat;
    case DType::F64:
    case DType::C128: return kDouble;
    case DType::I64: return kInt64;
    case DType::U32:
    case DType::U64: return kUint64;
    case DType::String: return kString;
    default: return kInt32;
  }
}

/// The bits of raw data that one varint of that field stands for. 2- and 4-bit elements share a byte.
inline unsigned varint_bits(DType dtype) {
  const int bits = info(dtype).bits;
  return bits <= 4 ? 8 : bits;
}
}  // namespace tensor_proto

namespace sparse_proto {
constexpr Key kValues = delimited(1), kIndices = delimited(2), kDim = varint(3);
}

namespace type_proto {
constexpr Key kTensor = delimited(1), kSequence = delimited(4), kMap = delimited(5), kOpaque = delimited(7),
              kSparse = delimited(8), kOptional = delimited(9);
// The fields of those six.
constexpr Key kDType = varint(1), kShape = delimited(2), kItem = delimited(1), kMapItem = delimited(2);
constexpr Key kDim = delimited(1), kDimValue = varint(1), kDimName = delimited(2);
}  // namespace type_proto

namespace entry_proto {
constexpr Key kKey = delimited(1), kValue = delimited(2);
}

namespace training_proto {
constexpr Key kInitialization = delimited(1), kAlgorithm = delimited(2), kInitialBinding = delimited(3),
              kUpdateBinding = delimited(4);
}

namespace quantization_proto {
constexpr Key kTensorName = delimited(1), kParameter = delimited(2);
}

namespace devices_proto {
constexpr Key kSharding = delimited(2), kShardedName = delimited(1);
}

/// A part has one of these only where it differs from what the writer would do by itself.
namespace note {
constexpr std::string_view kDoc = "doc", kMetadata = "meta.", kPrefix = "onnx.";
/// Fields that nothing here reads, as the file has them.
constexpr std::string_view kFields = "onnx.fields";
/// A metadata entry that is more or less than a key and a value.
constexpr std::string_view kEntry = "onnx.entry";
/// Names a field that the file leaves out.
constexpr std::string_view kAbsent = "onnx.absent";
/// How the file spells a field that the `Model` holds as "", or not at all.
constexpr std::string_view kName = "onnx.name", kDomain = "onnx.domain", kOverload = "onnx.overload",
                           kIrVersion = kIrVersionNote, kProducerName = "onnx.producer_name",
                           kProducerVersion = "onnx.producer_version", kModelVersion = "onnx.model_version",
                           kLocation = "onnx.data_location";
/// A TypeProto that says more than its `Type`, or that must not be completed by inference.
constexpr std::string_view kType = "onnx.type";
/// The kind of an attribute whose data does not show it.
constexpr std::string_view kKind = "onnx.kind";
/// Followed by an index and a dot, starts the notes of an attribute's tensor.
constexpr std::string_view kTensor = "onnx.tensor";
/// Where a tensor's elements are. On a model, `kExternal` is the default for its large initializers.
constexpr std::string_view kData = "onnx.data", kRaw = "raw", kTyped = "typed", kExternal = "external";
/// Starts an `external_data` key that ONNX does not define.
constexpr std::string_view kExternalKey = "onnx.external.";
/// The message that defines an opaque value.
constexpr std::string_view kInitializer = "onnx.initializer", kSparse = "onnx.sparse_initializer";
}  // namespace note

/// From this IR version an initializer need not be an input, and one that is can be overridden.
constexpr int64_t kIrFreeInitializers = 4;
/// The smallest tensor that goes to a data file unless its notes say where it goes.
constexpr uint64_t kLargeTensorBytes = 1024;
/// Protobuf's limit on a message.
constexpr uint64_t kMaxModelBytes = INT32_MAX;
constexpr int kMaxTypeNesting = 32;

}  // namespace opgraft::rt::onnx
