#pragma once

#include <string>

#include "runtime/rewrite/match.hpp"

/// One rewrite for a person to see, while its old nodes and its new ones are both in the graph.
namespace opgraft::inspect {

/// "/act/Div": the name of the match's first root, or else of what that gives.
std::string_view place_of(const rt::Model& model, const rt::Match& match);

/// The text of a rule, below that of the named patterns that it uses.
std::string source_of(const lang::Rule& rule);

/// "Add, Clip, Div -> HardSigmoid".
std::string summarise(rt::Session& session, const rt::Match& match, const rt::Rewrite& rewrite);

/// An SVG picture of the match beside its replacement.
std::string illustrate(rt::Session& session, const rt::Match& match, const rt::Rewrite& rewrite);

}  // namespace opgraft::inspect
