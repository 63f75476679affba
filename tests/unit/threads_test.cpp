// `./dev sanitize` runs this under ThreadSanitizer.
#include <atomic>
#include <future>
#include <latch>
#include <opgraft/opgraft.hpp>

#include "tests/unit/catch.hpp"

using namespace opgraft;

namespace {

constexpr int kThreads = 4;

/// Its op needs a table that the rules have not loaded, so the first thread to meet it compiles them again.
Model with_vendor_op(const Tensor& shared) {
  Model model;
  Builder builder(model);
  const Value x = builder.input("x", {DType::F32, {1, 256}});
  const Value w = builder.add("Transpose", {builder.constant(shared)});
  builder.output("y", builder.add("com.microsoft.FastGelu", {builder.add("Abs", {builder.add("MatMul", {x, w})})}));
  return model;
}

}  // namespace

TEST_CASE("threads share compiled rules and tensors", "[threads]") {
  std::atomic<int> calls = 0;
  const Natives natives = Natives().function("counted", [&](Value /*x*/) { return ++calls > 0; });
  const Rules rules = Rules::compile(
      {{"std/optimize"}, {"std/hsigmoid"}, {"mine", "rule r { match Abs(x)  where counted(x)  emit Neg(x) }"}},
      natives);
  const Tensor weights = Tensor({256, 256}, std::vector<double>(size_t{256} * 256, 0.25)).cast(DType::F32);
  const auto work = [&] {
    Model block = Model::load("examples/mobile_block.onnx");
    Model vendor = with_vendor_op(weights);
    Model explained = Model::load("examples/mobile_block.onnx");
    apply(vendor, rules);
    apply(block, rules);
    return block.to_onnx() + vendor.to_onnx() + to_json(explain(explained, rules, {.rule = "hsigmoid"}));
  };

  std::latch start(kThreads);
  std::vector<std::future<std::string>> results(kThreads);
  for (std::future<std::string>& result : results) {
    result = std::async(std::launch::async, [&] {
      start.arrive_and_wait();
      return work();
    });
  }
  for (const std::future<std::string>& result : results) result.wait();
  const std::string alone = work();
  for (std::future<std::string>& result : results) CHECK((result.get() == alone));
  CHECK(calls == kThreads + 1);
}
