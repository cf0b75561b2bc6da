// Takes what looks like a password or a token out of text that is to leave its owner's hands.
#pragma once

#include "base/environment.h"
#include "base/value.h"

namespace swhy::query {

class Redactor {
public:
    // The values of variables with telling names are removed wherever they turn up.
    explicit Redactor(const Environment& environment);

    std::string clean(std::string_view text);
    // A log's lines, or a command's arguments: a secret may follow the one that names it.
    Strings clean_all(const Strings& texts);
    Value clean_json(const Value& value);

    std::size_t removed = 0;

private:
    Strings known_;
};

} // namespace swhy::query
