#include "cli/lsp/server.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/lsp/protocol.hpp"
#include "opgraft/editor.hpp"
#include "opgraft/text.hpp"

namespace opgraft::lsp {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int kParseError = -32700, kInvalidRequest = -32600, kMethodNotFound = -32601, kInvalidParams = -32602,
              kRequestFailed = -32803;
/// The protocol's number for each `Completion::Kind`.
constexpr std::array<int, 8> kCompletionKinds = {7, 10, 3, 23, 6, 25, 14, 17};

Json range(Position start, Position end) {
  const auto point = [](Position at) { return Json{{"line", at.line}, {"character", at.character}}; };
  return {{"start", point(start)}, {"end", point(end)}};
}

Json range(std::string_view text, size_t begin, size_t end) {
  return range(position_of(text, begin), position_of(text, end));
}

/// A mistake in an imported file shows on the first line.
Json to_json(const Diagnostic& diagnostic, const std::string& path) {
  const bool is_here = diagnostic.file == path && diagnostic.line > 0;
  const auto at = [&](int column) {
    if (!is_here) return Position{};
    return Position{static_cast<size_t>(diagnostic.line - 1), units_in(diagnostic.source_line, column - 1)};
  };
  std::string message = diagnostic.message + (diagnostic.hint.empty() ? "" : "\n" + diagnostic.hint);
  if (diagnostic.file != path) message = fmt::format("{}:{}: {}", diagnostic.file, diagnostic.line, message);
  return {{"range", range(at(diagnostic.column), at(diagnostic.column + diagnostic.length))},
          {"severity", 1 + static_cast<int>(diagnostic.severity)},
          {"source", "opgraft"},
          {"message", message}};
}

/// Copies of the standard library's files, which are otherwise only in the program, for an editor to open.
class LibraryCopies {
 public:
  LibraryCopies() = default;
  LibraryCopies(const LibraryCopies&) = delete;
  LibraryCopies& operator=(const LibraryCopies&) = delete;
  ~LibraryCopies() {
    std::error_code ignored;
    if (!folder_.empty()) fs::remove_all(folder_, ignored);
  }

  std::string path_of(const std::string& name, std::string_view text) {
    if (folder_.empty()) {
      std::string folder = fs::temp_directory_path() / "opgraft-XXXXXX";
      if (mkdtemp(folder.data()) == nullptr) throw Error(folder, "cannot make this folder");
      folder_ = folder;
    }
    const fs::path path = folder_ / (name + ".rules");
    if (!fs::exists(path)) {
      fs::create_directories(path.parent_path());
      write_file(path, text);
      fs::permissions(path, fs::perms::owner_read);
    }
    return path;
  }

 private:
  fs::path folder_;
};

class Server {
 public:
  explicit Server(std::FILE* output) : output_(output) {}

  bool is_shut_down() const { return shut_down_; }

  /// False after `exit`.
  bool handle(const std::string& content) {
    const Json message = Json::parse(content, nullptr, false);
    if (!message.is_object() || !message.contains("method") || !message["method"].is_string()) {
      refuse(nullptr, message.is_discarded() ? kParseError : kInvalidRequest, "this is not a request");
      return true;
    }
    const std::string method = message["method"];
    if (method == "exit") return false;
    const Json nothing;
    const Json& id = message.contains("id") ? message["id"] : nothing;
    try {
      dispatch(method, id, message.contains("params") ? message["params"] : nothing);
    } catch (const Json::exception& error) {
      if (!id.is_null()) refuse(id, kInvalidParams, error.what());
    } catch (const std::exception& error) {
      if (!id.is_null()) refuse(id, kRequestFailed, error.what());
    }
    return true;
  }

 private:
  struct Cursor {
    std::string path;
    uint32_t offset = 0;
  };

  void send(Json message) {
    message["jsonrpc"] = "2.0";
    write_message(output_, message.dump(-1, ' ', false, Json::error_handler_t::replace));
  }

  void refuse(const Json& id, int code, const std::string& why) {
    send({{"id", id}, {"error", {{"code", code}, {"message", why}}}});
  }

  void dispatch(const std::string& method, const Json& id, const Json& params) {
    if (id.is_null()) return take_notice(method, params);
    if (shut_down_) return refuse(id, kInvalidRequest, "the server has shut down");
    const auto reply = [&](const Json& result) { send({{"id", id}, {"result", result}}); };
    if (method == "initialize") return reply(introduction());
    if (method == "textDocument/completion") return reply(completion(cursor_in(params)));
    if (method == "textDocument/hover") return reply(hover(cursor_in(params)));
    if (method == "textDocument/definition") return reply(definition(cursor_in(params)));
    if (method == "textDocument/formatting") return reply(formatting(open_path(params)));
    shut_down_ = method == "shutdown";
    shut_down_ ? reply(nullptr) : refuse(id, kMethodNotFound, "opgraft does not answer " + method);
  }

  static Json introduction() {
    constexpr int kWholeText = 1;
    return {{"serverInfo", {{"name", "opgraft"}, {"version", OPGRAFT_VERSION}}},
            {"capabilities",
             {{"textDocumentSync", {{"openClose", true}, {"change", kWholeText}, {"save", true}}},
              {"completionProvider", {{"triggerCharacters", Json::array({".", "/"})}}},
              {"hoverProvider", true},
              {"definitionProvider", true},
              {"documentFormattingProvider", true}}}};
  }

  void take_notice(const std::string& method, const Json& params) {
    if (!method.starts_with("textDocument/did")) return;
    const std::string uri = params.at("textDocument").at("uri");
    const std::string path = path_of(uri);
    if (method.ends_with("Open")) {
      files_[path] = params.at("textDocument").at("text");
      uris_[path] = uri;
    } else if (method.ends_with("Change")) {
      for (const Json& change : params.at("contentChanges")) files_.at(path) = change.at("text");
    } else if (method.ends_with("Close")) {
      files_.erase(path);
      uris_.erase(path);
      publish(uri, Json::array());
    }
    // Any of the others may import this one.
    for (const auto& [open, its_uri] : uris_) {
      if (open != path && open.ends_with(".graph")) continue;
      Json diagnostics = Json::array();
      for (const Diagnostic& diagnostic : mistakes_in(files_, open)) diagnostics.push_back(to_json(diagnostic, open));
      publish(its_uri, diagnostics);
    }
  }

  void publish(const std::string& uri, const Json& diagnostics) {
    send({{"method", "textDocument/publishDiagnostics"}, {"params", {{"uri", uri}, {"diagnostics", diagnostics}}}});
  }

  std::string open_path(const Json& params) const {
    std::string path = path_of(params.at("textDocument").at("uri").get<std::string>());
    if (!files_.contains(path)) throw Error(path, "the editor has not opened this file");
    return path;
  }

  Cursor cursor_in(const Json& params) const {
    const std::string path = open_path(params);
    const Json& position = params.at("position");
    return {path, static_cast<uint32_t>(offset_of(files_.at(path), {position.at("line"), position.at("character")}))};
  }

  Json completion(const Cursor& cursor) const {
    const Completions completions = completions_at(files_, cursor.path, cursor.offset);
    const Json replaced = range(files_.at(cursor.path), completions.begin, cursor.offset);
    Json items = Json::array();
    for (const auto& [kind, label, detail] : completions.items) {
      const bool is_attribute = kind == Completion::Kind::Attribute;
      items.push_back({{"label", label},
                       {"kind", kCompletionKinds[static_cast<size_t>(kind)]},
                       {"detail", detail},
                       {"sortText", (is_attribute ? "0" : "1") + label},
                       {"textEdit", {{"range", replaced}, {"newText", is_attribute ? label + " = " : label}}}});
    }
    return items;
  }

  Json hover(const Cursor& cursor) const {
    const std::optional<Definition> found = definition_at(files_, cursor.path, cursor.offset);
    if (!found || found->signature.empty()) return nullptr;
    const std::string text = fmt::format("```opgraft\n{}\n```\n{}", found->signature, found->doc);
    return {{"contents", {{"kind", "markdown"}, {"value", text}}}};
  }

  Json definition(const Cursor& cursor) {
    const std::optional<Definition> found = definition_at(files_, cursor.path, cursor.offset);
    if (!found || found->path.empty()) return nullptr;
    const std::string path = found->path.starts_with("std/") ? library_.path_of(found->path, found->text) : found->path;
    const auto open = uris_.find(path);
    return {{"uri", open == uris_.end() ? uri_of(path) : open->second},
            {"range", range(found->text, found->begin, found->end)}};
  }

  /// A text with a syntax error stays as it is: its diagnostics say why.
  Json formatting(const std::string& path) const {
    const std::string& text = files_.at(path);
    Json edits = Json::array();
    try {
      const std::string tidy = formatted(path, text);
      if (tidy != text) edits.push_back({{"range", range(text, 0, text.size())}, {"newText", tidy}});
    } catch (const Error&) {
      return nullptr;
    }
    return edits;
  }

  std::FILE* output_;
  OpenFiles files_;
  /// Each open file's URI as the editor spells it.
  std::map<std::string, std::string> uris_;
  LibraryCopies library_;
  bool shut_down_ = false;
};

}  // namespace

bool serve(std::FILE* input, std::FILE* output) {
  Server server(output);
  while (const std::optional<std::string> content = read_message(input)) {
    if (!server.handle(*content)) break;
  }
  return server.is_shut_down();
}

}  // namespace opgraft::lsp
