#include "node/handover.h"

#include "base/json.h"

namespace swhy::node {

static void describe(Fields& field, Handover& handover)
{
    field("user", handover.user)("stepd", handover.stepd)("origin", handover.origin);
    field("config_file", handover.config_file)("slurm_commands", handover.slurm_commands);
    field("mode", handover.mode)("runtime_check", handover.runtime_check)("cgroups", handover.cgroups);
    field("record", handover.record);
}

std::string serialize(const Handover& handover)
{
    return encode_json(handover);
}

Result<Handover> parse_handover(std::string_view text)
{
    const auto document = parse_json(text);
    if (!document)
        return document.error();
    // An absent user would read as root.
    if (!(*document)["user"]["uid"].integer())
        return Error{"it names no user"};
    return decode<Handover>(*document);
}

} // namespace swhy::node
