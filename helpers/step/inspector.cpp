#include "helpers/step/inspector.h"

#include "base/format.h"
#include "config/built_in.h"

namespace swhy::step {
namespace {

constexpr std::size_t most_warnings = 16;
constexpr Seconds patience = 3;

} // namespace

Inspector::Inspector(Identity user, const std::string& config_file)
    : user_(std::move(user)), environment_{{"PATH", "/usr/bin:/bin"}, {"SWHY_CONF", config_file}}
{
}

std::optional<Record> Inspector::call(const char* action, const Record& record, Seconds timeout, int stream)
{
    if (failure_)
        return std::nullopt;
    const auto output = run({.arguments = {format("{}/swhy-inspect", built_in::helper_folder), action},
                             .timeout = timeout,
                             .environment = environment_,
                             .user = user_,
                             .input = encode_json(swhy::inspect::Request{record, told_}),
                             .output_limit = mebibyte,
                             .error_fd = stream});
    if (!output) {
        failure_ = output.error();
        return std::nullopt;
    }
    auto answer = swhy::inspect::parse_request(output->out);
    if (!answer)
        return std::nullopt;
    told_ = std::move(answer->told);
    return std::move(answer->record);
}

std::vector<Notice> Inspector::inspect(Record& record)
{
    auto answer = call("inspect", record, patience);
    if (!answer) {
        const std::string gap =
            "versions, libraries and symbols: " + (failure_ ? failure_->message : "swhy-inspect failed");
        if (!contains(record.missing, gap))
            record.missing.push_back(gap);
        return {};
    }
    // The answer comes from a process of the user's, so only these parts of it are taken.
    record.runtime = std::move(answer->runtime);
    record.full_disks = std::move(answer->full_disks);
    record.output_problem = std::move(answer->output_problem);
    record.input_problem = std::move(answer->input_problem);
    if (answer->deaths.size() == record.deaths.size())
        for (std::size_t index = 0; index < record.deaths.size(); ++index)
            record.deaths[index].fault = answer->deaths[index].fault;
    std::vector<Notice> added;
    while (record.warnings.size() < std::min(answer->warnings.size(), most_warnings)) {
        added.push_back(answer->warnings[record.warnings.size()]);
        added.back().at = record.elapsed;
        record.warnings.push_back(added.back());
    }
    return added;
}

void Inspector::add_backtrace(Record& record)
{
    if (auto answer = call("backtrace", record, 15))
        record.backtrace = std::move(answer->backtrace);
}

void Inspector::speak(const Record& record, bool read_store, const Fd& stream)
{
    call(read_store ? "speak" : "speak-alone", record, patience, stream.get());
}

} // namespace swhy::step
