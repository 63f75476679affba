#include <array>
#include <random>
#include <vector>

#include "runtime/graph/polynomial.hpp"
#include "runtime/graph/type.hpp"
#include "tests/unit/catch.hpp"

using namespace opgraft;
using namespace opgraft::rt;

TEST_CASE("dims take a canonical form") {
  DimPool pool;
  const Dim batch = pool.named("batch");
  const Dim seq = pool.named("seq");
  const Dim rows = pool.multiply(batch, seq);
  const auto halved = [&](Dim size) { return pool.add(pool.floor_divide(pool.subtract(size, 1), 2), 1); };

  CHECK(pool.multiply(seq, batch) == rows);
  CHECK(pool.floor_divide(pool.multiply(rows, 768), rows) == 768);
  CHECK(pool.floor_divide(pool.multiply(pool.add(seq, 1), batch), pool.add(seq, 1)) == batch);
  CHECK(pool.floor_divide(pool.multiply(rows, 2), pool.multiply(batch, 4)).text() == "seq // 2");
  CHECK(halved(halved(halved(seq))).text() == "(seq + 7) // 8");
  CHECK(pool.add(seq, pool.modulo(pool.subtract(7, pool.modulo(seq, 7)), 7)).text() == "7 * ((seq + 6) // 7)");
  CHECK(pool.min(rows, INT64_MAX - 1) == rows);
  CHECK(pool.max(pool.add(seq, INT64_MIN), -1) == -1);
  CHECK(pool.min(pool.min(seq, 512), 600).text() == "min(seq, 512)");
  CHECK(pool.broadcast(seq, pool.min(seq, 512)) == seq);
  CHECK(pool.broadcast(*pool.broadcast(seq, batch), seq) == pool.broadcast(batch, seq));
  CHECK(pool.broadcast(seq, 0) == Dim(0));
  CHECK_FALSE(pool.broadcast(2, 3));
  CHECK(pool.named("n + 1").text() == "`n + 1`");
}

TEST_CASE("dims are compared for every size, zero included") {
  DimPool pool;
  const Dim seq = pool.named("seq");
  CHECK_FALSE(pool.less(0, seq).has_value());
  CHECK(pool.equal(seq, -1) == false);
  CHECK_FALSE(pool.equal(pool.fresh_signed(), -1).has_value());
  CHECK(pool.equal(pool.multiply(seq, 2), 1) == false);
  CHECK(pool.less(seq, pool.floor_divide(seq, 2)) == false);
  CHECK(pool.less(pool.modulo(seq, 7), 7) == true);
  CHECK(pool.equal(pool.subtract(seq, pool.min(seq, 1)), pool.max(pool.subtract(seq, 1), 0)) == true);
  CHECK(pool.less(seq, kMaxSize + 1) == true);
  CHECK_FALSE(pool.less(seq, kMaxSize).has_value());
}

TEST_CASE("a dim that overflows or outgrows the limit becomes a fresh symbol") {
  DimPool pool;
  CHECK(pool.add(INT64_MAX, 1).youngest() > 0);
  CHECK(pool.floor_divide(INT64_MIN, -1).youngest() > 0);
  CHECK(pool.floor_divide(1, 0).youngest() > 0);
  Dim size = pool.named("n");
  for (int block = 0; block < 10000; ++block) size = pool.add(pool.max(size, pool.fresh()), size);
  CHECK(size.text().size() < 2000);
  CHECK(pool.less(size, 0) == false);
}

TEST_CASE("random dim expressions agree with numbers") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): repeatable
  const auto below = [&](size_t count) { return static_cast<size_t>(random() % count); };
  int wrong = 0;
  for (int round = 0; round < 1500; ++round) {
    DimPool pool;
    std::vector<std::pair<Dim, int64_t>> known;
    for (const char* name : {"a", "b", "c"}) known.emplace_back(pool.named(name), below(round % 2 == 0 ? 3 : 12));
    for (int i = 0; i < 3; ++i) {
      const int64_t number = static_cast<int64_t>(below(10)) - 3;
      known.emplace_back(number, number);
    }
    const auto value_of = [&](Dim symbol) -> std::optional<int64_t> {
      return symbol.name().empty() ? std::nullopt : std::optional(known[symbol.name()[0] - 'a'].second);
    };
    for (int step = 0; step < 16; ++step) {
      const auto [a, x] = known[below(known.size())];
      const auto [b, y] = known[below(known.size())];
      wrong += pool.equal(a, b) == (x != y) || pool.less(a, b) == (x >= y) ? 1 : 0;
      const size_t choice = below(8);
      if (std::abs(x) > 1000 || std::abs(y) > 1000 || (y == 0 && (choice == 3 || choice == 4))) continue;
      if (choice == 7 && (x < 0 || y < 0 || (x != y && x != 1 && y != 1))) continue;
      const int64_t quotient = y == 0 ? 0 : floor_quotient(x, y);
      const std::array operations{&DimPool::add,    &DimPool::subtract, &DimPool::multiply, &DimPool::floor_divide,
                                  &DimPool::modulo, &DimPool::min,      &DimPool::max};
      const std::array numbers{x + y,          x - y,          x * y,         quotient, x - y * quotient,
                               std::min(x, y), std::max(x, y), x == 1 ? y : x};
      const Dim result = choice == 7 ? pool.broadcast(a, b).value_or(-1) : (pool.*operations[choice])(a, b);
      wrong += result.youngest() == 0 && result.evaluate(value_of) != numbers[choice] ? 1 : 0;
      known.emplace_back(result, numbers[choice]);
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("types merge what they know and keep what they share") {
  TypePool types;
  const Dim batch = types.dims.named("batch");
  const TypeId named = types.tensor(DType::F32, {{batch, types.dims.fresh()}});
  const TypeId sized = types.tensor(DType::Unknown, {{types.dims.fresh(), 8}});
  CHECK(types.text(types.merge(named, sized).value_or(TypePool::kUnknown)) == "f32[batch, 8]");
  CHECK_FALSE(types.merge(named, types.tensor(DType::F16)));
  CHECK_FALSE(types.merge(sized, types.tensor(DType::F32, {{batch, 9}})));
  CHECK(types.text(types.either(named, types.tensor(DType::F32, {{batch, 8}}))) == "f32[batch, ?]");
  CHECK(types.text(types.intern({.kind = Type::Kind::Sequence, .item = sized})) == "sequence(?[?, 8])");
}
