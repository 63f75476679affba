#include "opgraft/rules.hpp"

#include <algorithm>

#include "lang/lint.hpp"
#include "lang/parser.hpp"
#include "lang/stdlib.hpp"
#include "runtime/api/compiled_rules.hpp"
#include "runtime/api/handles.hpp"
#include "runtime/rewrite/natives.hpp"
#include "runtime/support/file.hpp"

namespace opgraft {

CompiledRules::CompiledRules(lang::Request request, rt::Natives natives)
    : request_(std::move(request)), natives_(std::move(natives)) {
  rt::declare_natives(natives_, request_);
  request_.read = [this](const std::string& path) {
    const auto known = texts_.find(path);
    return known != texts_.end() ? known->second : texts_.emplace(path, read_file(path)).first->second;
  };
  first_ = lang::compile(request_);
}

const lang::Program& CompiledRules::program_for(const rt::Model& model) const {
  std::vector<std::string> domains;
  for (rt::OpId op{0}; op.index < model.op_count(); ++op.index) {
    const std::string& domain = model[op].domain;
    if (first_->lacks_table(domain) && std::find(domains.begin(), domains.end(), domain) == domains.end())
      domains.push_back(domain);
  }
  // Rules need OpenVINO's ops to emit anything into IR, even where it has only the layers of extensions.
  if (domains.empty() && model.opset("ov") != 0 && first_->lacks_table("ov")) domains.emplace_back("ov");
  if (domains.empty()) return *first_;
  const std::lock_guard lock(mutex_);
  std::unique_ptr<const lang::Program>& program = others_[domains];
  if (program == nullptr) {
    lang::Request request = request_;
    request.domains.insert(request.domains.end(), domains.begin(), domains.end());
    program = lang::compile(request);
  }
  return *program;
}

lang::Request request_for(const std::vector<std::string>& files) {
  lang::Request request;
  for (const std::string& file : files) request.roots.push_back({file});
  return request;
}

Rules Rules::load(const std::vector<std::string>& files, const Natives& natives) {
  const auto compiled = [&] {
    return Rules(std::make_shared<const CompiledRules>(request_for(files), with_standard_natives(natives)));
  };
  if (!files.empty() || !natives.functions.empty() || !natives.passes.empty()) return compiled();
  // Just the op table, which showing, comparing and inferring all need.
  static const Rules tables = compiled();
  return tables;
}

Rules Rules::parse(std::string text, const Natives& natives, std::string name) {
  return compile({{std::move(name), std::move(text)}}, natives);
}

Rules Rules::compile(const std::vector<Source>& sources, const Natives& natives) {
  lang::Request request;
  for (const Source& source : sources) request.roots.push_back({source.path, source.text});
  return Rules(std::make_shared<const CompiledRules>(std::move(request), with_standard_natives(natives)));
}

std::vector<Diagnostic> check_rules(const std::string& file, const Natives& natives) {
  lang::Request request = request_for({file});
  request.library_tests = true;
  rt::declare_natives(with_standard_natives(natives), request);
  try {
    return lang::lint(request, *lang::compile(request));
  } catch (const Error& error) {
    return error.diagnostics();
  }
}

std::vector<LibraryEntry> library_catalogue() {
  std::vector<LibraryEntry> entries;
  for (const lang::LibraryFile& each : lang::standard_library()) {
    std::vector<Diagnostic> unused;
    const auto file = lang::parse({std::string(each.name), std::string(each.text)}, unused);
    if (file->rules.empty() && file->pipelines.empty()) continue;
    LibraryEntry& entry = entries.emplace_back(LibraryEntry{std::string(each.name), file->doc});
    for (const lang::RuleItem& rule : file->rules) entry.items.push_back({std::string(rule.name.text), rule.doc});
    for (const lang::PipelineItem& pipeline : file->pipelines) {
      if (pipeline.name.text != "main") entry.items.push_back({std::string(pipeline.name.text), pipeline.doc});
    }
  }
  std::sort(entries.begin(), entries.end(),
            [](const LibraryEntry& a, const LibraryEntry& b) { return a.name < b.name; });
  return entries;
}

}  // namespace opgraft
