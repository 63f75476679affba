#pragma once

#include <algorithm>
#include <string_view>
#include <tao/pegtl/ascii.hpp>
#include <tao/pegtl/rules.hpp>
#include <tao/pegtl/utf8.hpp>

#include "lang/tree_builder.hpp"

/// The grammar is predictive: a rule fails, if at all, before any of its actions has run, and past that point
/// `need` makes a mismatch a syntax error. So actions build the tree directly and nothing is ever undone.
namespace opgraft::lang::grammar {

using namespace tao::pegtl;  // NOLINT(google-build-using-namespace): the grammar is written in its words
using B = TreeBuilder;

// Combinators.

template <size_t N>
struct Text {
  constexpr Text(const char (&text)[N]) { std::copy_n(text, N, letters); }  // NOLINT(google-explicit-constructor)
  constexpr std::string_view view() const { return {letters, N - 1}; }
  char letters[N]{};
};

/// A rule that `Test::test(input, builder)` decides.
template <typename Test>
struct primitive {
  using rule_t = primitive;
  using subs_t = empty_list;

  template <apply_mode, rewind_mode, template <typename...> class, template <typename...> class, typename Input>
  static bool match(Input& input, B& builder) {
    return Test::test(input, builder);
  }
};

template <Text Letters>
struct literal : primitive<literal<Letters>> {
  static bool test(auto& input, B&) {
    if (!std::string_view(input.current(), input.size()).starts_with(Letters.view())) return false;
    input.bump_in_this_line(Letters.view().size());
    return true;
  }
};

template <Text What>
struct expected : primitive<expected<What>> {
  [[noreturn]] static bool test(auto& input, B& builder) { builder.fail_expecting(What.view(), input.current()); }
};

struct in_pattern : primitive<in_pattern> {
  static bool test(auto&, B& builder) { return builder.in_pattern(); }
};

/// Calls a method of the builder, with the matched text if it takes one, once the rules have matched.
template <auto Method, typename... Rules>
struct on : seq<Rules...> {
  static constexpr auto kMethod = Method;
};

template <typename Rule>
struct action : nothing<Rule> {};

template <typename Rule>
  requires requires { Rule::kMethod; }
struct action<Rule> {
  static void apply(const auto& input, B& builder) {
    if constexpr (requires { (builder.*Rule::kMethod)(); }) {
      (builder.*Rule::kMethod)();
    } else {
      (builder.*Rule::kMethod)(input.string_view());
    }
  }
};

template <typename Rule, Text What>
using need = sor<Rule, expected<What>>;

// Tokens. Each takes the space and the comments after it.

// clang-format off
struct comment : seq<one<'#'>, star<not_one<'\n'>>> {};
struct blanks : star<sor<space, comment>> {};
struct gap : on<&B::end_token, blanks> {};

/// Beyond ASCII, whatever lies outside the blocks of punctuation, spaces and symbols.
struct wide_letter : utf8::ranges<0xC0, 0xD6, 0xD8, 0xF6, 0xF8, 0x1FFF, 0x3040, 0xD7FF, 0x20000, 0x3FFFF> {};
struct letter : sor<identifier_first, wide_letter> {};
struct letter_or_digit : sor<identifier_other, wide_letter> {};
struct word_end : not_at<sor<letter_or_digit, one<'.'>>> {};
struct plain_name : seq<letter, star<letter_or_digit>, star<one<'.'>, plus<letter_or_digit>>> {};

struct escape : seq<one<'\\'>, need<sor<one<'n', 'r', 't', '\\', '"', '\'', '`'>, seq<one<'x'>, xdigit, xdigit>>,
                                    R"(an escape: \n, \r, \t, \\, \", \` or \xNN)">> {};
template <char Quote>
struct quoted : seq<one<Quote>, star<sor<not_one<Quote, '\\', '\n'>, escape>>, opt<one<Quote>>> {};
struct any_name : sor<plain_name, quoted<'`'>> {};

template <Text Letters> using bare_word = seq<literal<Letters>, word_end>;
template <Text Letters> using word = seq<bare_word<Letters>, gap>;
template <char... Marks> using mark = seq<string<Marks...>, gap>;
template <auto Method, typename Rule> using token = seq<on<Method, Rule>, gap>;

struct name : token<&B::read_name, any_name> {};
struct string_name : token<&B::read_name, quoted<'"'>> {};
struct version : token<&B::read_version, plus<digit>> {};
struct equals : seq<one<'='>, not_at<one<'='>>, gap> {};
struct comma : token<&B::comma, one<','>> {};
template <char Bracket> struct open : token<&B::open, one<Bracket>> {};
template <char Bracket> struct close : token<&B::close, one<Bracket>> {};

/// Elements with commas between them and perhaps after them, up to one of `Ends`.
template <typename Element, Text What, char... Ends>
struct commas : star<not_at<one<Ends...>>, Element, need<sor<comma, at<one<Ends...>>>, What>> {};

// Expressions and patterns, which differ only in their operators. `lang/operators.hpp` has the precedences.

struct term;
struct chain;
struct graph_rest;
struct absent : on<&B::absent, success> {};
struct expression : seq<on<&B::enter_expression, success>, term> {};
struct pattern : seq<on<&B::enter_pattern, success>, term> {};

struct spread : on<&B::spread, mark<'*'>, term> {};
struct spread_named : on<&B::spread_named, mark<'*', '*'>, term> {};
struct element : sor<spread, term> {};
struct keyword_argument : on<&B::keyword, at<any_name, gap, equals>, name, on<&B::push_name, equals>, term> {};
struct argument : sor<keyword_argument, spread_named, element> {};
struct arguments : seq<open<'('>, commas<argument, "`,` or `)`", ')'>, close<')'>> {};
struct more_elements : seq<need<sor<comma, at<one<']'>>>, "`,` or `]`">, commas<element, "`,` or `]`", ']'>, close<']'>> {};

struct group : on<&B::group, open<'('>, commas<element, "`,` or `)`", ')'>, close<')'>> {};
struct notes : seq<at<word<"with">, one<'('>>, word<"with">, arguments> {};
struct noted : opt<on<&B::noted, notes>> {};
struct target;
struct comprehension : on<&B::comprehension, word<"for">, target, need<word<"in">, "`in`">, chain,
                          opt<word<"if">, chain>, need<close<']'>, "`]`">> {};
struct list_literal : seq<open<'['>, sor<on<&B::list, close<']'>>,
                                         seq<element, sor<comprehension, on<&B::list, more_elements>>>>> {};
struct target : need<sor<seq<on<&B::push_name, name>, noted>, group, list_literal>, "a name, or names in parentheses"> {};

struct bound : sor<seq<at<one<':', ']'>>, absent>, term> {};
struct slice : on<&B::slice, mark<':'>, bound, sor<seq<mark<':'>, bound>, absent>, need<close<']'>, "`]`">> {};
struct subscript : seq<open<'['>, sor<on<&B::index, close<']'>>,
                                      seq<at<one<':'>>, absent, slice>,
                                      seq<element, sor<slice, on<&B::index, more_elements>>>>> {};

struct exponent : seq<one<'e', 'E'>, opt<one<'+', '-'>>, plus<digit>> {};
struct number : seq<sor<seq<plus<digit>, opt<one<'.'>, star<digit>>>, seq<one<'.'>, plus<digit>>>, opt<exponent>,
                    star<letter_or_digit>> {};
struct body : on<&B::body, not_at<in_pattern>, at<word<"graph">, one<'(', '"'>>, word<"graph">, on<&B::begin_graph, success>,
                 opt<on<&B::name_graph, string_name>>, graph_rest> {};
struct name_or_call : seq<on<&B::push_word, name>, opt<on<&B::call, arguments>>> {};
struct primary : sor<token<&B::number, number>, body, name_or_call, group, list_literal,
                     token<&B::string, quoted<'"'>>, token<&B::unknown, one<'?'>>,
                     seq<in_pattern, expected<"a pattern">>, expected<"an expression">> {};
struct postfix : seq<primary, star<subscript>> {};
struct annotation : seq<opt<on<&B::optional, mark<'?'>>>, opt<on<&B::typed, mark<':'>, postfix>>> {};

/// `shared` is a name unless an operand follows it.
struct shared : seq<bare_word<"shared">, at<gap, sor<letter_or_digit, one<'(', '[', '`', '~'>>>> {};
struct prefix : sor<one<'-'>, if_then_else<in_pattern, sor<one<'~'>, shared>, bare_word<"not">>> {};
struct arithmetic : sor<two<'/'>, one<'+', '*', '/', '%'>, seq<one<'-'>, not_at<one<'>'>>>> {};
struct comparison : sor<seq<one<'=', '!', '<', '>'>, one<'='>>, one<'<', '>'>, bare_word<"in">,
                        seq<bare_word<"not">, blanks, need<bare_word<"in">, "`in`">>> {};
struct infix : if_then_else<in_pattern, sor<one<'|', '@'>, arithmetic>,
                            sor<two<'+'>, two<'?'>, arithmetic, comparison, bare_word<"and">, bare_word<"or">>> {};
struct operand : seq<star<token<&B::prefix, prefix>>, postfix, opt<in_pattern, annotation>> {};
struct chain : on<&B::end_chain, on<&B::begin_chain, success>, operand,
                  star<not_at<one<',', ')', ']'>>, token<&B::infix, infix>, operand>> {};
struct conditional : on<&B::end_conditional, not_at<in_pattern>, on<&B::begin_conditional, word<"if">>, chain,
                        need<word<"else">, "`else`">, term> {};
struct term : seq<chain, opt<conditional>, noted> {};

// Statements.

template <Statement::Kind Kind, Text Word> using starts = token<&B::begin_statement<Kind>, bare_word<Word>>;
struct assigned : seq<opt<on<&B::statement_type, mark<':'>, expression>>, need<equals, "`=`">, expression> {};
struct statement : on<&B::end_statement, sor<
    seq<starts<Statement::Kind::Let, "let">, on<&B::statement_target, on<&B::enter_expression, success>, target>, assigned>,
    seq<starts<Statement::Kind::Emit, "emit">, expression>,
    seq<starts<Statement::Kind::Match, "match">, pattern>,
    seq<starts<Statement::Kind::Where, "where">, expression>,
    seq<starts<Statement::Kind::Output, "output">, on<&B::statement_target, expression>, assigned>,
    seq<starts<Statement::Kind::Error, "error">, expression>>> {};
struct block : seq<need<open<'{'>, "`{`">, star<statement>,
                   need<close<'}'>, "`match`, `where`, `let`, `emit`, `output`, `error` or `}`">> {};

// Parts of items.

struct parameter : seq<sor<on<&B::variadic_parameter, mark<'*'>, need<name, "a name">>,
                           on<&B::parameter, need<name, "a name">>>,
                       opt<on<&B::parameter_stored_name, string_name>>,
                       opt<on<&B::parameter_optional, mark<'?'>>>,
                       opt<on<&B::parameter_type, mark<':'>, pattern>>,
                       opt<on<&B::parameter_fallback, equals, expression>>> {};
struct parameters_rest : seq<commas<parameter, "`,` or `)`", ')'>, close<')'>> {};
struct parameters : seq<need<open<'('>, "`(`">, parameters_rest> {};

struct step;
struct steps : seq<need<open<'{'>, "`{`">, commas<step, "`,` or `}`", '}'>, close<'}'>> {};
struct step : sor<on<&B::nested_steps, at<word<"repeat">, one<'{'>>, on<&B::step, name>, steps>,
                  on<&B::nested_steps, at<word<"opset">, digit>, on<&B::opset_step, name, version>, steps>,
                  on<&B::step, need<name, "a rule, a pipeline, `repeat` or `opset`">>> {};

template <auto Inputs, auto Attributes>
using operands = seq<need<open<'('>, "`(`">, on<Inputs, commas<parameter, "`,` or `)`", ';', ')'>>,
                     on<Attributes, opt<mark<';'>>, parameters_rest>>;

struct opset_import : seq<on<&B::opset_import, word<"opset">, sor<name, on<&B::no_name, success>>, need<version, "a version">>,
                          opt<on<&B::opset_notes, notes>>> {};
struct graph_heading : seq<operands<&B::graph_inputs, &B::graph_attributes>, opt<on<&B::graph_notes, notes>>,
                           star<opset_import>> {};
struct graph_rest : seq<graph_heading, on<&B::graph_statements, block>> {};

struct type_variables : on<&B::op_type_variables, open<'<'>, commas<parameter, "`,` or `>`", '>'>, close<'>'>> {};
struct op_operands : operands<&B::op_inputs, &B::op_attributes> {};
struct results : on<&B::op_outputs, need<mark<'-', '>'>, "`->` and the op's outputs">,
                    sor<seq<open<'('>, parameters_rest>, parameter>> {};
struct opset_range : seq<word<"opset">, on<&B::op_first_opset, need<version, "a version">>,
                         opt<on<&B::op_open_range, mark<'.', '.'>>, opt<on<&B::op_last_opset, version>>>> {};
struct item_word : sor<bare_word<"op">, bare_word<"extend">, bare_word<"rule">, bare_word<"test">, bare_word<"fn">,
                       bare_word<"pattern">, bare_word<"pipeline">, bare_word<"graph">, bare_word<"import">> {};
struct trait : on<&B::op_trait, not_at<sor<item_word, bare_word<"is">, bare_word<"opset">>>, name> {};
struct op_rest : seq<star<trait>, opt<opset_range, star<trait>>, opt<on<&B::op_spelling, word<"is">, expression>>,
                     opt<on<&B::op_type_rule, at<one<'{'>>, block>>> {};

// Items.

struct item_name : on<&B::name_item, need<name, "a name">> {};
struct item_string : on<&B::name_item, need<string_name, "a string in double quotes">> {};

struct import_item : on<&B::end_import, word<"import">, item_string> {};
struct rule_item : on<&B::end_rule, word<"rule">, item_name, opt<on<&B::rule_changes_results, word<"changes_results">>>,
                      opt<on<&B::rule_variable, word<"for">, need<name, "a name">>, need<word<"in">, "`in`">,
                          on<&B::rule_ops, expression>>,
                      block> {};
struct pattern_item : on<&B::end_pattern, word<"pattern">, item_name, parameters, need<equals, "`=`">, pattern> {};
struct short_body : on<&B::end_statement, equals, on<&B::begin_statement<Statement::Kind::Emit>, success>, expression> {};
struct function_item : on<&B::end_function, word<"fn">, item_name, parameters,
                          sor<short_body, seq<need<at<one<'{'>>, "`=` or `{`">, block>>> {};
struct op_item : on<&B::end_op, word<"op">, item_name, opt<on<&B::op_stored_name, string_name>>, opt<type_variables>,
                    op_operands, results, op_rest> {};
struct extend_item : on<&B::end_extend, word<"extend">, item_name,
                        star<mark<','>, on<&B::op_other, need<name, "a name">>>, op_operands, op_rest> {};
struct pipeline_item : on<&B::end_pipeline, word<"pipeline">, item_name, steps> {};
struct graph_item : on<&B::end_graph, on<&B::begin_graph, word<"graph">>, opt<on<&B::name_graph, sor<name, string_name>>>,
                       on<&B::stream_graph, graph_heading>, on<&B::graph_statements, block>> {};

struct given : seq<need<word<"given">, "`given`">,
                   sor<on<&B::test_given_name, name>, on<&B::test_given, on<&B::begin_graph, success>, graph_rest>>> {};
struct applied : seq<need<word<"apply">, "`apply`">, step, star<mark<','>, opt<not_at<bare_word<"expect">>, step>>> {};
struct expectation : seq<need<word<"expect">, "`expect`">,
                         sor<on<&B::expect_unchanged, at<word<"unchanged">, one<'}'>>, word<"unchanged">>,
                             on<&B::expect_error, at<word<"error">, one<'"'>>, word<"error">, expression>,
                             on<&B::expect_pattern, pattern>>> {};
struct test_item : on<&B::end_test, word<"test">, item_string, need<open<'{'>, "`{`">, given, applied, expectation,
                      need<close<'}'>, "`}`">> {};

struct item : seq<on<&B::begin_item, success>,
                  need<sor<op_item, extend_item, rule_item, test_item, function_item, pattern_item, pipeline_item,
                           graph_item, import_item>,
                       "`rule`, `pattern`, `fn`, `op`, `extend`, `pipeline`, `graph`, `test` or `import`">> {};
struct file : seq<gap, until<eof, item>> {};
// clang-format on

}  // namespace opgraft::lang::grammar
