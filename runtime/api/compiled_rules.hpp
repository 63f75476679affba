#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft {

/// What `Rules` holds. A program has only the op tables that it needs, so a model of another domain gets a program of
/// its own, compiled from the same texts.
class CompiledRules {
 public:
  /// Compiles at once, so that mistakes show before a model is read.
  CompiledRules(lang::Request request, rt::Natives natives);

  const std::vector<lang::Request::Root>& roots() const { return request_.roots; }
  const rt::Natives& natives() const { return natives_; }
  /// For the domains that the rules themselves use.
  const lang::Program& program() const { return *first_; }
  const lang::Program& program_for(const rt::Model& model) const;

 private:
  lang::Request request_;
  rt::Natives natives_;
  std::unique_ptr<const lang::Program> first_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::string> texts_;
  mutable std::map<std::vector<std::string>, std::unique_ptr<const lang::Program>> others_;
};

lang::Request request_for(const std::vector<std::string>& files);

}  // namespace opgraft
