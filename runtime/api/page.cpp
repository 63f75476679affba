// A report as one page of HTML, with no script and nothing to fetch.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "lang/scan.hpp"
#include "opgraft/apply.hpp"
#include "runtime/api/report.hpp"
#include "runtime/inspect/svg.hpp"

namespace opgraft {
namespace {

using inspect::escaped;

/// Every rule names `.opgraft`, so that the page can be put in a notebook without restyling it.
constexpr std::string_view kStyle = R"(
.opgraft{--page:#f5f6f9;--card:#fff;--ink:#1f2430;--soft:#5d6677;--edge:#dfe3ea;--before:#b9c0cd;--after:#2f6fde;
--down:#1d7a4c;--up:#b4522f;--word:#8a3fc4;--op:#1f5cc4;--literal:#a8500f;background:var(--page);color:var(--ink);
font:15px/1.5 system-ui,sans-serif;padding:32px max(20px,50% - 680px)}
@media(prefers-color-scheme:dark){.opgraft{--page:#0e1117;--card:#161a22;--ink:#e6e9ef;--soft:#a0a9b9;--edge:#2a303c;
--before:#4a5365;--after:#6ba1ff;--down:#4cc38a;--up:#f0a070;--word:#cf9cf7;--op:#82b1ff;--literal:#f0b072}}
.opgraft h1{font-size:26px;margin:0;overflow-wrap:anywhere}.opgraft h2{font-size:17px;margin:0 0 8px}
.opgraft p{margin:2px 0 10px;color:var(--soft);overflow-wrap:anywhere}.opgraft a{color:var(--op);text-decoration:none}
.opgraft section{background:var(--card);border:1px solid var(--edge);border-radius:12px;padding:18px 22px;margin-top:18px}
.opgraft .pair{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(520px,100%),1fr));gap:0 18px;align-items:start}
.opgraft .figures{display:flex;flex-wrap:wrap;gap:8px 56px}.opgraft .figures b{display:block;font-size:24px;color:var(--ink)}
.opgraft table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
.opgraft td,.opgraft th{padding:3px 0 3px 14px;text-align:right;border-top:1px solid var(--edge)}
.opgraft th{color:var(--soft);font-weight:500;font-size:13px;border:0}
.opgraft tr>:first-child{text-align:left;padding-left:0;overflow-wrap:anywhere}.opgraft .bars{width:28%}
.opgraft .bars i{display:block;height:5px;margin:2px 0;border-radius:3px;background:var(--before)}
.opgraft .bars i+i{background:var(--after)}.opgraft .down{color:var(--down)}.opgraft .up{color:var(--up)}
.opgraft table+p{margin-top:12px}.opgraft summary{color:var(--soft);cursor:pointer;margin-top:10px}.opgraft small{color:var(--soft);font-weight:400}
.opgraft pre{font:12.5px/1.6 ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;background:var(--page);color:inherit;
border-radius:8px;padding:14px;margin:6px 0;white-space:pre-wrap;overflow-wrap:anywhere}
.opgraft pre b{color:var(--word);font-weight:400}.opgraft pre u{color:var(--op);text-decoration:none}
.opgraft pre var{color:var(--literal);font-style:normal}.opgraft pre i{color:var(--soft)}
.opgraft figure{margin:0;text-align:center}.opgraft figure div{overflow:auto;max-height:900px}
.opgraft figure svg{max-width:max(100%,560px);height:auto}
)";

/// Where the word, comment, string or single mark that starts at `at` ends.
size_t end_of_token(std::string_view text, size_t at) {
  if (text[at] == '#') return lang::end_of_comment_or_quote(text, at);
  if (text[at] == '"' || text[at] == '`') return std::min(lang::end_of_comment_or_quote(text, at) + 1, text.size());
  size_t end = at + 1;
  while (lang::is_word_byte(text[at]) && end < text.size() && (lang::is_word_byte(text[end]) || text[end] == '.'))
    ++end;
  return end;
}

/// The element that colours a token, or "".
std::string_view element_for(std::string_view token, bool is_called) {
  const auto is_among = [&](const auto& words) { return std::find(words.begin(), words.end(), token) != words.end(); };
  if (token[0] == '#') return "i";
  if (token[0] == '"' || (token[0] >= '0' && token[0] <= '9')) return "var";
  if (is_called && lang::is_word_byte(token[0])) return "u";
  return is_among(lang::kItemWords) || is_among(lang::kStatementWords) ? "b" : "";
}

std::string highlighted(std::string_view source) {
  std::string html;
  for (size_t at = 0, end = 0; at < source.size(); at = end) {
    end = end_of_token(source, at);
    std::string_view token = source.substr(at, end - at);
    const std::string_view element = element_for(token, source.substr(end).starts_with('('));
    if (token.ends_with('\r')) token.remove_suffix(1);
    const std::string text = token == "\n" || token == "\t" ? std::string(token) : escaped(token);
    html += element.empty() ? text : fmt::format("<{0}>{1}</{0}>", element, text);
  }
  return html;
}

std::string figures(const Report& report) {
  size_t rewrites = 0, rules = 0;
  for (const Report::Count& each : report.fired) {
    rewrites += each.count;
    rules += each.count > 0 ? 1 : 0;
  }
  return fmt::format(
      "<section class=\"figures\"><small><b>{} → {}</b>nodes, not counting "
      "Constant</small><small><b>{}</b>changes</small>"
      "<small><b>{}</b>rules and passes fired</small><small><b>{:.1f} ms</b>to rewrite</small></section>\n",
      count_nodes(report.ops_before), count_nodes(report.ops_after), rewrites, rules, report.seconds.rewrite * 1000);
}

std::string op_table(std::span<const OpChange> ops, size_t most) {
  std::string html = "<table><tr><th>op<th>before<th>after<th>change<th class=\"bars\">\n";
  for (const auto& [op, before, after] : ops) {
    const auto bar = [most](size_t count) {
      return fmt::format("<i style=\"width:{}%\"></i>", (100 * count + most - 1) / most);
    };
    const std::string change = before == after  ? "<td>"
                               : before > after ? fmt::format("<td class=\"down\">−{}", before - after)
                                                : fmt::format("<td class=\"up\">+{}", after - before);
    html += fmt::format("<tr><td>{}<td>{}<td>{}{}<td class=\"bars\">{}{}\n", escaped(op), before, after, change,
                        bar(before), bar(after));
  }
  return html + "</table>";
}

std::string ops_section(const Report& report) {
  std::vector<OpChange> ops = op_changes(report);
  size_t most = 1;
  for (const OpChange& each : ops) most = std::max({most, each.before, each.after});
  const auto same =
      std::stable_partition(ops.begin(), ops.end(), [](const OpChange& op) { return op.before != op.after; });
  std::string html = "<section><h2>Ops</h2>";
  if (same == ops.begin()) return html + op_table(ops, most) + "</section>\n";
  html += op_table({ops.begin(), same}, most);
  if (same != ops.end()) {
    html += fmt::format("<details><summary>{} unchanged</summary>{}</details>", ops.end() - same,
                        op_table({same, ops.end()}, most));
  }
  return html + "</section>\n";
}

std::string rules_section(const Report& report) {
  std::string rows;
  for (const Report::Count& each : report.fired) {
    if (each.count == 0 && !each.is_own) continue;
    const auto example = std::find_if(report.examples.begin(), report.examples.end(),
                                      [&](const Report::Example& e) { return e.rule == each.name; });
    std::string name = escaped(each.name);
    if (example != report.examples.end())
      name = fmt::format("<a href=\"#rule{}\">{}</a>", example - report.examples.begin(), name);
    rows += fmt::format("<tr><td>{}<td>{}\n", name, each.count);
  }
  std::string html =
      rows.empty() ? "<p>No rule fired.</p>" : "<table><tr><th>rule or pass<th>fired\n" + rows + "</table>";
  for (const Report::Blocked& each : report.blocked) html += "<p>" + escaped(describe(each)) + "</p>";
  for (const Diagnostic& warning : report.warnings)
    html += "<p class=\"up\">warning: " + escaped(warning.message) + "</p>";
  return "<section><h2>Rules</h2>" + html + "</section>\n";
}

std::string example_section(const Report::Example& example, size_t index) {
  std::string doc = example.doc;
  std::replace(doc.begin(), doc.end(), '\n', ' ');
  return fmt::format(
      "<section id=\"rule{}\"><h2>{} <small>{}:{}</small></h2><p>{}</p>\n<div class=\"pair\"><pre>{}</pre>\n"
      "<figure><div>\n{}</div><p><small>Its first match{}</small></p></figure></div></section>\n",
      index, escaped(example.rule), escaped(example.file), example.line, escaped(doc), highlighted(example.source),
      example.picture, example.node.empty() ? "" : ", at " + escaped(example.node));
}

}  // namespace

std::unique_ptr<OutputFile> open_page(const std::string& path) {
  if (path.empty()) return nullptr;
  if (!path.ends_with(".html") && !path.ends_with(".htm")) throw UsageError(path, "a report's name ends in .html");
  return std::make_unique<OutputFile>(path);
}

std::string to_html(const Report& report) {
  const std::string title =
      report.model.empty() ? "model" : escaped(std::filesystem::path(report.model).filename().string());
  std::string html = fmt::format(R"(<!DOCTYPE html>
<html lang="en" style="color-scheme:light dark"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width"><title>{0} · opgraft</title>
<style>{1}</style></head>
<body style="margin:0"><main class="opgraft"><h1>{0}</h1><p>Rewritten by opgraft</p>
{2}<div class="pair">{3}{4}</div>
)",
                                 title, kStyle, figures(report), rules_section(report), ops_section(report));
  for (size_t i = 0; i < report.examples.size(); ++i) html += example_section(report.examples[i], i);
  return html + "</main></body></html>\n";
}

}  // namespace opgraft
