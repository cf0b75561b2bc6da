#include "base/format.h"
#include "tools/screen.h"

#include <cstdio>

namespace swhy::tool {
namespace {

// Standard output has the address or nothing, since drivers paste it into a URL.
void present(const Value& answer)
{
    for (const Value& candidate : answer["candidates"].items())
        std::fputs(format("  swhy addr {:<22} # {} on {}\n", candidate["cidr"].text(),
                          candidate["address"].text(), printable(candidate["interface"].text()))
                       .c_str(),
                   stderr);
    if (!answer["note"].text().empty())
        complain(answer["note"].text());
    if (!answer["address"].text().empty())
        print_line(styled(answer["address"].text(), Style::plain));
}

int addr(const Call& call)
{
    return finish(call, swhy_addr(call.context, call.arguments.empty() ? nullptr : call.arguments[0].c_str()),
                  present);
}

const bool added = add_command(
    {.name = "addr",
     .arguments = "[SPEC]",
     .summary =
         "This host's address for workers to dial. SPEC is as for --netif; without it, SWHY_NETIF or the "
         "site's default applies. Where nothing says which of several networks is meant, it lists them and "
         "exits 1.",
     .most = 1,
     .run = addr});

} // namespace
} // namespace swhy::tool
