// What a user asks for with an option or with its variable, such as --netif or SWHY_NETIF.
#pragma once

#include "base/fields.h"

#include <optional>
#include <string>

namespace swhy {

// It travels from a job to its steps, so that they can tell what the script has changed.
struct Request {
    enum class Source { variable, option, outer_option };

    std::string value;
    Source source = Source::variable;
    std::string variable; // What the variable held when it was last looked at.

    // In srun, sbatch and salloc. The option wins over the variable. A step inherits, unless the job has
    // changed the variable since.
    void renew(const std::optional<std::string>& option, const std::string& variable_now);

    // On a node, where --export may have brought a value that submission never saw. True if the command's own
    // option overrules that value: the request must then be passed on, or a step would take the value for
    // the script's.
    bool receive(const std::string& variable_now);

    bool operator==(const Request&) const = default;
};

EnumNames enum_names(Request::Source);
void describe(Fields& field, Request& request);

} // namespace swhy
