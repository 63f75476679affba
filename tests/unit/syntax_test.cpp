#include <array>
#include <random>
#include <string>

#include "lang/format.hpp"
#include "lang/parser.hpp"
#include "lang/quote.hpp"
#include "lang/stdlib.hpp"
#include "runtime/support/suggest.hpp"
#include "tests/unit/catch.hpp"

using namespace opgraft;
using namespace opgraft::lang;

namespace {

std::string errors_in(const std::string& text) {
  std::vector<Diagnostic> diagnostics;
  parse({"t", text}, diagnostics);
  return Error(diagnostics).what();
}

std::unique_ptr<File> parsed(const std::string& text) {
  std::vector<Diagnostic> diagnostics;
  auto file = parse({"t", text}, diagnostics);
  REQUIRE(std::string(Error(diagnostics).what()).empty());
  return file;
}

/// Each inner node in braces around its source, which shows both the grouping and the spans.
std::string grouping(const Expr& expr) {
  if (expr.children.empty()) return std::string(expr.span.text());
  std::string text = "{";
  uint32_t done = expr.span.begin;
  for (const Expr& child : expr.children) {
    text += std::string(Span{expr.span.source, done, child.span.begin}.text()) + grouping(child);
    done = child.span.end;
  }
  return text + std::string(Span{expr.span.source, done, expr.span.end}.text()) + "}";
}

std::string expression(const std::string& text) {
  return grouping(parsed("fn f() = " + text)->functions[0].statements[0].value);
}

std::string pattern(const std::string& text) { return grouping(parsed("pattern p() = " + text)->patterns[0].body); }

std::string repeated(const std::string& text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

bool holds(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

std::string formatted(const std::string& text) { return format_source({"t", text}); }

/// The code without its space, then the comments: what formatting must leave as it is.
std::string substance(std::string_view text) {
  std::string code, comments;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '#') {
      const size_t end = std::min(text.find('\n', at), text.size());
      comments += text.substr(at, end - at);
      at = end;
    } else if (letter == '"') {
      for (code += text[at++]; text[at] != '"'; ++at) code += text.substr(text[at] == '\\' ? at++ : at, 1);
    } else if (letter != ' ' && letter != '\n') {
      code += letter;
    }
  }
  return code + comments;
}

}  // namespace

TEST_CASE("expressions group as in Python") {
  CHECK(expression("a + b * c - d") == "{{a + {b * c}} - d}");
  CHECK(expression("(a + b) // -c[0] # note") == "{({a + b}) // {-{c[0]}}}");
  CHECK(expression("not a == b and c or d") == "{{{not {a == b}} and c} or d}");
  CHECK(expression("a + 1 not  in b ?? c ++ d") == "{{a + 1} not  in {b ?? {c ++ d}}}");
  CHECK(expression("a if b else c if d else e") == "{a if b else {c if d else e}}");
  CHECK(expression("[a if b else c for (i, *d) in e if f]") == "{[{a if b else c} for {(i, {*d})} in e if f]}");
  CHECK(expression("f(in, *xs, to = 1, type == 2, **op,)") == "{f(in, {*xs}, {to = 1}, {type == 2}, {**op},)}");
  CHECK(expression("xs[1:][:-1][::2]") == "{{{xs[1:]}[:{-1}]}[::2]}");
  CHECK(expression("(a,) ++ (a)") == "{{(a,)} ++ (a)}");
  CHECK(expression("f32[?, *graph] if shared else output") == "{{f32[?, {*graph}]} if shared else output}");
}

TEST_CASE("patterns group with `|` loosest and prefixes tightest") {
  CHECK(pattern("a | b + c | d") == "{a | {b + c} | d}");
  CHECK(pattern("v @ shared A(x) * ~-1") == "{{v @ {shared {A(x)}}} * {~{-1}}}");
  CHECK(pattern("(y, *_) @ A(b?: const, shared, x: f32[n, *rest])") ==
        "{{(y, {*_})} @ {A({{b?}: const}, shared, {x: {f32[n, {*rest}]}})}}");
}

TEST_CASE("only an unbracketed comparison continues a chain") {
  CHECK(parsed("fn f() = a < b <= c")->functions[0].statements[0].value.integer == 1);
  CHECK(parsed("fn f() = (a < b) == c")->functions[0].statements[0].value.integer == 0);
}

TEST_CASE("literals keep their exact values") {
  const auto file = parsed(
      R"(fn f() = [-9223372036854775808, 18446744073709551615, 1e-6, .5, 5e-324, "a\x00\"\\", `none`, `a/b\``])");
  const std::vector<Expr>& items = file->functions[0].statements[0].value.children;
  CHECK(items[0].integer == INT64_MIN);
  CHECK(items[1].integer == -1);
  CHECK(items[2].real == 1e-6);
  CHECK(items[3].real == 0.5);
  CHECK(items[4].real == 5e-324);
  CHECK(items[5].text == std::string_view("a\0\"\\", 4));
  CHECK(items[6].kind == Expr::Kind::Name);
  CHECK(items[7].text == "a/b`");
}

TEST_CASE("an op has its parts in their places") {
  const auto file = parsed(R"(
    op a.B "C" <T: f16 | f32>(input: T, *rest; axes? = [1], to: int = 0) -> (Y: T, I?) opset 2..5 keep random is D(input)
    op E(; k: int) -> *outputs: T opset 3.. { emit k }
    extend F, G(a) commutative)");
  const OpItem& op = file->ops[0];
  CHECK(op.stored_name->text == "C");
  CHECK(op.type_variables[0].type->kind == Expr::Kind::Either);
  CHECK(op.inputs[1].variadic);
  CHECK((op.attributes[0].optional && op.attributes[0].fallback));
  CHECK(op.outputs.size() == 2);
  CHECK((op.opsets.first == 2 && op.opsets.last == 5));
  CHECK(op.traits.size() == 2);
  CHECK(op.spelling_of->text == "D");
  CHECK(file->ops[1].opsets.last == OpsetRange::kOpen);
  CHECK(file->ops[1].type_rule.size() == 1);
  CHECK((file->ops[2].extends && file->ops[2].others[0].text == "G"));
}

TEST_CASE("tests hold graphs, bodies and nested steps") {
  const auto file = parsed(R"(test "t" {
    given (c: bool[]) opset 13 opset ov 8 { output "y": f32[] = If(c, then_branch = graph () { let a = 1 emit a }) }
    apply repeat, repeat { opset 17 { b, }, c },
    expect error "no"
  })");
  const TestItem& test = file->tests[0];
  CHECK(test.given.opsets[1].domain.text == "ov");
  REQUIRE(test.given.statements.size() == 1);
  CHECK(test.given.statements[0].value.children[1].children[0].body->statements.size() == 2);
  CHECK(test.steps[0].kind == StepSyntax::Kind::Named);
  CHECK(test.steps[1].steps[0].version == 17);
  CHECK(test.expect == TestItem::Expect::Error);
}

TEST_CASE("doc comments survive a BOM, CRLF, tabs and accents") {
  const auto file =
      parsed("\xEF\xBB\xBF## File.\r\n\r\n## One,\r\n## two.\r\nfn\tgröße() = 1 ## Trailing.\r\nfn g() = 2\r\n");
  CHECK(file->doc == "File.");
  CHECK(file->functions[0].name.text == "größe");
  CHECK(file->functions[0].doc == "One,\ntwo.");
  CHECK(file->functions[1].doc.empty());
}

TEST_CASE("a syntax error says what was expected and what may have been meant") {
  const std::array<std::array<std::string, 2>, 24> cases = {{
      {"// note", "comments start with `#`"},
      {"fn f() = 1 // a note", "comments start with `#`"},
      {"fn f() = 1 /* note */", "comments start with `#`"},
      {"fn f() { let a == 1 }", "expected `=`, found `==`"},
      {"rule r { match x where a = 1 }", "write `==`"},
      {"rule r { match A(x, k == 1) }", "write `=`"},
      {"rule r { match x; }", "leave out the `;`"},
      {"fn f() = a && b", "write `and`"},
      {"fn f() = a ** 2", "Pow(a, b)"},
      {"fn f() = True", "write `true`"},
      {"fn f() = 'a'", "double quotes"},
      {"fn f() = “a”", "straight double quotes"},
      {"fn f() = all(x for x in xs)", "square brackets"},
      {"fn f() { y = 1 }", "write `let y = ..`"},
      {"rule r { mtach x }", "did you mean `match`?"},
      {"rule r {\n match A(x\n emit x\n}", "t:2:9: error: this `(` is never closed"},
      {"rule r {\n emit x\nrule s {}", "t:1:8: error: this `{` is never closed"},
      {"fn f() {\n let a =\n emit b\n}", "t:3:2: error: expected an expression, found `emit`"},
      {"fn f() = \"a\\\"\nfn g() = 1", "this string is never closed"},
      {"fn f() = \"\\q\"", "expected an escape"},
      {"fn f() = 18446744073709551616", "does not fit"},
      {"fn f() = -9223372036854775809", "does not fit"},
      {"fn f() = 1e999", "out of the range"},
      {"\xFF\xFEr", "not UTF-8"},
  }};
  for (const auto& [text, message] : cases) {
    INFO(errors_in(text));
    CHECK(holds(errors_in(text), message));
  }
}

TEST_CASE("parsing goes on at the next item, for twenty errors") {
  std::vector<Diagnostic> diagnostics;
  const auto file = parse({"t", "fn a( = 1\nfn b() = 2\nrule c { emit }\nfn d() = 3"}, diagnostics);
  CHECK(diagnostics.size() == 2);
  CHECK(file->functions.size() == 2);
  diagnostics.clear();
  parse({"t", repeated("fn (\n", 100)}, diagnostics);
  CHECK(diagnostics.size() == 20);
}

TEST_CASE("no tree is deeper than the limit") {
  CHECK(errors_in("fn f() = 1" + repeated(" + 1", kMaxSyntaxDepth - 1)).empty());
  CHECK(holds(errors_in("fn f() = 1" + repeated(" + 1", kMaxSyntaxDepth)), "nests more than"));
  for (const char* opening : {"(", "[x for x in ", "-", "a if b else ", "f(k = ", "graph () { emit "}) {
    CHECK(holds(errors_in("fn f() = " + repeated(opening, 5000) + "1"), "nests more than"));
  }
  const std::string sum = repeated(" + 1", kMaxSyntaxDepth * 2 / 3);
  CHECK(holds(errors_in("fn f() = graph () { emit 1" + sum + " }" + sum), "nests more than"));
  CHECK(holds(errors_in("pipeline p {" + repeated("repeat {", 5000)), "nests more than"));
}

TEST_CASE("damaged text gives errors that have a place") {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp,bugprone-random-generator-seed): the test must repeat
  for (const LibraryFile& library : standard_library()) {
    for (int round = 0; round < 30; ++round) {
      std::string text(library.text.substr(0, 3000));
      for (int edit = 0; edit < 4; ++edit) text[random() % text.size()] = "([{}]),\"`\\*@:?=\n\xC3"[random() % 17];
      std::vector<Diagnostic> diagnostics;
      parse({"t", text}, diagnostics);
      for (const Diagnostic& diagnostic : diagnostics) CHECK(diagnostic.line > 0);
    }
  }
}

TEST_CASE("the caret lines up under tabs, accents and wide letters") {
  const Source source{"f", "\té漢e\u0301 bad\r\n"};
  CHECK(render(diagnose({&source, 10, 13}, "no", "yes")) ==
        "f:1:7: error: no\n    1 |     é漢e\u0301 bad\n      |          ^^^\n  hint: yes\n");
}

TEST_CASE("a long line is shown around the caret") {
  const Source source{"f", std::string(5000, 'a') + "!" + std::string(5000, 'b')};
  const std::string text = render(diagnose({&source, 5000, 5001}, "no"));
  CHECK(std::ssize(text) < 300);
  CHECK(text.find('!') - text.find("    1 |") == text.find('^') - text.find("      |"));
}

TEST_CASE("control characters do not reach the terminal") {
  CHECK(std::string(Error("a\x1b[2J", "b\r\x9b\xC2\x9B").what()) == "a\\x1b[2J: error: b\\x0d\\x9b\\xc2\\x9b\n");
}

TEST_CASE("suggestions are the nearest names") {
  const std::array<std::string_view, 5> names = {"Relu", "Selu", "HardSigmoid", "BatchNormalization", "x"};
  CHECK(did_you_mean("relu", names) == "did you mean `Relu`?");
  CHECK(did_you_mean("Gelu", names) == "did you mean `Relu` or `Selu`?");
  CHECK(did_you_mean("hard_sigmiod", names) == "did you mean `HardSigmoid`?");
  CHECK(did_you_mean("BatchNorm", names) == "did you mean `BatchNormalization`?");
  CHECK(did_you_mean("y", names).empty());
}

TEST_CASE("any bytes read back from their quoted form") {
  for (const std::string_view text : {"", "a.b", "1x", "none", "a..b", "a/b`\"\\", "\n\t\r\x1b\xFF é", "graph"}) {
    const auto file = parsed("fn f() = [" + quote_name(text) + ", " + quote(text) + "]");
    const std::vector<Expr>& items = file->functions[0].statements[0].value.children;
    CHECK(items[0].kind == Expr::Kind::Name);
    CHECK(items[0].text == text);
    CHECK(items[1].text == text);
  }
  CHECK(quote_name("fc.größe") == "fc.größe");
}

TEST_CASE("formatting gives one layout") {
  CHECK(formatted("\n\nrule  r{\n\n match v@(x:const)+-1 # why\n\n\n emit[a[1:],(b,),]\n# end\n}fn f(a,)=not a") ==
        "rule r {\n  match v @ (x: const) + -1  # why\n\n  emit [a[1:], (b,)]\n  # end\n}\n\nfn f(a) = not a\n");
  CHECK(formatted("test\"t\"{given(x:f32[])opset 13{emit x}apply a,repeat{b}expect unchanged}") ==
        "test \"t\" {\n  given (x: f32[]) opset 13 { emit x }\n  apply a, repeat { b }\n  expect unchanged\n}\n");
  CHECK(formatted("op A\"B\"<T:f16|f32>(;k?:int)->(y)opset 3 keep") ==
        "op A \"B\" <T: f16 | f32>(; k?: int) -> y opset 3..3 keep\n");
  CHECK(formatted("# a\r\nfn f()=\"#\"\r\n") == "# a\r\nfn f() = \"#\"\r\n");
  CHECK(formatted("").empty());
  CHECK_THROWS_AS(formatted("fn f("), Error);
}

TEST_CASE("long lines break under their opening bracket") {
  const std::string a(50, 'a');
  CHECK(formatted("fn f() { emit G(" + a + "," + a + "," + a + ") }") ==
        "fn f() {\n  emit G(" + a + ", " + a + ",\n         " + a + ")\n}\n");
}

TEST_CASE("a comment inside one item does not become the doc of the next") {
  CHECK(parsed(formatted("fn f() = g(a\n## inner\n)\nfn h() = 1"))->functions[1].doc.empty());
}

TEST_CASE("formatting keeps the code and the comments wherever they stand, and is idempotent") {
  std::mt19937 random(2);  // NOLINT(cert-msc51-cpp,bugprone-random-generator-seed): the test must repeat
  for (const LibraryFile& library : standard_library()) {
    INFO(library.name);
    const std::string canonical = formatted(std::string(library.text));
    std::string text;
    bool in_comment = false, in_string = false;
    for (const char letter : canonical) {
      in_comment = letter != '\n' && (in_comment || (letter == '#' && !in_string));
      in_string = letter != '\n' && in_string != (letter == '"');
      const uint32_t choice = letter == ' ' && !in_comment && !in_string ? random() % 60 : 3;
      text += choice == 0 ? " # a\n" : choice == 1 ? "\n\n# b\n" : choice == 2 ? "\n" : std::string(1, letter);
    }
    const std::string once = formatted(text);
    CHECK((substance(once) == substance(text)));
    CHECK((formatted(once) == once));
    CHECK((formatted(canonical) == canonical));
  }
}
