#include "tools/command.h"

#include "base/json.h"
#include "tools/screen.h"

#include <cstdio>

namespace swhy::tool {
namespace {

std::vector<Subcommand>& registry()
{
    static std::vector<Subcommand> all;
    return all;
}

} // namespace

bool add_command(Subcommand command)
{
    registry().push_back(std::move(command));
    return true;
}

const std::vector<Subcommand>& commands()
{
    return registry();
}

std::vector<Option> with_job_options(std::vector<Option> own)
{
    own.push_back({"-u,--user", "USER", "Whose jobs, for root and support staff", "user"});
    own.push_back({"-M,--cluster", "NAME", "Which cluster's jobs", "cluster"});
    own.push_back({"--journal", "DIR", "Also read this journal folder, or \"system\"", "journal"});
    own.push_back({"--no-slurm", "", "Answer without asking Slurm", "slurm", "off"});
    return own;
}

void complain(std::string_view message)
{
    clear_progress();
    std::fflush(stdout);
    for (const std::string_view line : split(message, '\n'))
        std::fprintf(stderr, "swhy: %s\n", printable(line).c_str());
}

int finish(const Call& call, swhy_answer* answer, const std::function<void(const Value&)>& present)
{
    clear_progress();
    const char* error = swhy_answer_error(answer);
    const Value object = call.json && !error ? Value() : parse_json(swhy_answer_json(answer)).value_or({});
    constexpr std::size_t schema_and_error = 2;
    const bool has_content = !error || object.members().size() > schema_and_error;
    if (error)
        complain(printable(error));
    if (has_content && call.json)
        std::puts(swhy_answer_json(answer));
    else if (has_content)
        present(object);
    const int status = swhy_answer_status(answer);
    swhy_answer_free(answer);
    return status;
}

std::vector<const char*> c_strings(const Strings& strings)
{
    std::vector<const char*> pointers;
    for (const std::string& text : strings)
        pointers.push_back(text.c_str());
    pointers.push_back(nullptr);
    return pointers;
}

} // namespace swhy::tool
