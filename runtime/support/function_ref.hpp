#pragma once

namespace opgraft {

template <typename Signature>
class FunctionRef;

/// A callable that is only borrowed, so passing one allocates nothing.
template <typename Result, typename... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <typename Callable>
  FunctionRef(const Callable& callable)  // NOLINT(google-explicit-constructor)
      : target_(&callable), call_([](const void* target, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(target))(arguments...);
        }) {}

  Result operator()(Arguments... arguments) const { return call_(target_, arguments...); }

 private:
  const void* target_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace opgraft
