// What is wrong with swhy.toml, its rows included.
#include "query/checkup.h"

#include "diagnose/signatures.h"
#include "net/variables.h"
#include "runtime/table.h"

namespace swhy::query {

Strings problems_of(const Config& config)
{
    Strings problems = config.problems;
    const auto add = [&](const Strings& more) { problems.insert(problems.end(), more.begin(), more.end()); };
    // Loading a table takes time, and only a site's rows can be wrong.
    if (!config.signature_rows.items().empty())
        add(load_signatures(config).problems);
    if (!config.variable_rows.items().empty() || !config.netif.variables.empty())
        add(net::variable_problems(config));
    if (!config.runtime_rows.items().empty())
        add(runtime::Runtimes(config).problems());
    return problems;
}

} // namespace swhy::query
