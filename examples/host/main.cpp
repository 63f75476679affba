// A compiler for an imagined accelerator. It has its own ops, a native function and a native pass, and no ONNX.
#include <iostream>
#include <opgraft/opgraft.hpp>

using namespace opgraft;

namespace {

constexpr uint64_t kSramBytes = 4096;

constexpr const char* kRules = R"(
  op npu.Dot(x, w) -> y { emit dtype(x)[shape(x)[0], shape(w)[1]] }
  op npu.Relu(x) -> y { emit x }
  op npu.Load(x) -> y { emit x }
  op npu.Dense(x, w; activation: string = "none") -> y { emit dtype(x)[shape(x)[0], shape(w)[1]] }

  ## The dense unit holds its weights on the chip.
  rule dense {
    match npu.Relu(npu.Dot(x, w: const))
    where fits_in_sram(w)
    emit npu.Dense(x, w, activation = "relu")
  }

  pipeline main { dense, load_inputs }
)";

bool fits_in_sram(const Tensor& weights) { return weights.byte_size() <= kSramBytes; }

/// Makes every reader of an input read a copy on the chip.
size_t load_inputs(Builder& builder) {
  const std::vector<Value> inputs = builder.graph().inputs();
  for (const Value input : inputs) {
    const Value loaded = builder.add("npu.Load", {input});
    builder.replace(input, loaded, {loaded.producer()});
  }
  return inputs.size();
}

Model two_layers() {
  Model model;
  Builder builder(model);
  const auto layer = [&](Value x, int64_t from, int64_t to) {
    const Value w = builder.constant(Tensor({from, to}, std::vector<float>(from * to, 0.5F)));
    return builder.add("npu.Relu", {builder.add("npu.Dot", {x, w})});
  };
  const Value x = builder.input("x", {DType::F32, {"batch", 16}});
  builder.output("y", layer(layer(x, 16, 32), 32, 64));
  return model;
}

}  // namespace

int main() try {
  const Rules rules =
      Rules::parse(kRules, Natives().function("fits_in_sram", fits_in_sram).pass("load_inputs", load_inputs));
  Model model = two_layers();
  const Report report = apply(model, rules);

  for (const Report::Count& each : report.fired) std::cout << each.name << ": " << each.count << "\n";
  for (const Node node : model.graph().nodes())
    std::cout << node.op() << " -> " << to_text(node.output().type()) << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
