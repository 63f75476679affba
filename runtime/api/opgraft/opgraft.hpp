// The whole public API.
#pragma once

#include "opgraft/apply.hpp"
#include "opgraft/builder.hpp"
#include "opgraft/compare.hpp"
#include "opgraft/data.hpp"
#include "opgraft/editor.hpp"
#include "opgraft/explain.hpp"
#include "opgraft/inspect.hpp"
#include "opgraft/interrupt.hpp"
#include "opgraft/model.hpp"
#include "opgraft/natives.hpp"
#include "opgraft/rules.hpp"
#include "opgraft/summary.hpp"
#include "opgraft/test.hpp"
#include "opgraft/text.hpp"
