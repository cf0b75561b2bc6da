// swhy-probe CONFIG TOKEN [COMMAND...]: the task that `swhy check` runs on each node.
#include "base/file.h"
#include "net/check.h"

#include <cstdio>

int main(int count, char** arguments)
{
    using namespace swhy;
    if (count < 3) {
        std::fputs("swhy-probe is the part of `swhy check` that runs on nodes; run that instead.\n", stderr);
        return 2;
    }
    const Config config = load_config(exists(arguments[1]) ? arguments[1] : "");
    const Status status = net::run_probe(config, arguments[2], Strings(arguments + 3, arguments + count));
    if (!status)
        std::fprintf(stderr, "swhy: %s: %s\n", host_name().c_str(), status.error().message.c_str());
    return status ? 0 : 1;
}
