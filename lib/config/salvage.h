// Reads what it can of a swhy.toml with slips of syntax, since one slip must not undo the rest of the file.
#pragma once

#include "base/fields.h"

namespace swhy {

struct Salvaged {
    Value document = Value::object();
    std::optional<Problem> slip; // The first, with its likely fix.
    bool lost_mode = false;      // A line that may have kept swhy away from jobs is not in `document`.
};

// What is wrong with a setting that parses; empty if nothing is.
using SettingCheck = std::string (*)(const Value& line);

Salvaged salvage_toml(std::string_view text, SettingCheck objection_to);

} // namespace swhy
