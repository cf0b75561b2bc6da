// swhy-inspect ACTION [REQUEST]: the work on a user's files that the plugin and swhy-step hand to a process
// of that user. The request comes on standard input if it is not given.
#include "base/file.h"
#include "diagnose/diagnose.h"
#include "helpers/inspect/backtrace.h"
#include "helpers/inspect/messages.h"
#include "helpers/inspect/storage.h"
#include "record/names.h"
#include "runtime/inspect.h"
#include "store/logs.h"
#include "store/read.h"

#include <algorithm>
#include <poll.h>
#include <unistd.h>

using namespace swhy;

namespace {

int print(int stream, std::string_view text)
{
    return write_all(stream, text) ? 0 : 1;
}

int answer(const inspect::Request& request)
{
    return print(STDOUT_FILENO, encode_json(request));
}

void inspect_files(const Config& config, Record& record)
{
    for (Notice& notice : runtime::inspect(config, record))
        record.warnings.push_back(std::move(notice));
    constexpr int most_faults = 4;
    int faults = 0;
    for (Death& death : record.deaths)
        if (death.fault && !death.fault->file.empty() && faults++ < most_faults)
            inspect::name_fault(*death.fault);
    if (record.phase != Phase::running && !is_healthy(record))
        inspect::check_storage(record);
}

// `about` holds what its writer knows of the job. The store may hold an older job with the same id.
std::vector<Record> read_related(const Config& config, const Record& about)
{
    std::vector<Record> records =
        store::read_attempt(config, about.key, about.launch ? about.key.step : "").records;
    std::erase_if(records, [&](const Record& record) {
        if (!about.launch)
            return record.is_batch() || record.key.started < about.key.started - store::largest_skew;
        // Slurm passes srun's description of itself to only one part of a heterogeneous step.
        if (!record.launch && record.key.het_job)
            return record.key.started < about.launch->at - store::largest_skew;
        return !record.launch || record.launch->pid != about.launch->pid ||
               record.launch->host != about.launch->host;
    });
    return records;
}

void add_other_parts(const Config& config, Record about, std::vector<Record>& records)
{
    for (const std::uint32_t id : store::other_parts(config, about.key)) {
        about.key.job = id;
        std::ranges::move(read_related(config, about), std::back_inserter(records));
    }
}

std::vector<Record> read_every_part(const Config& config, const Record& about)
{
    std::vector<Record> records = read_related(config, about);
    add_other_parts(config, about, records);
    return records;
}

// Other nodes publish at about the same moment, so they get a little time.
std::vector<Record> read_settled(const Config& config, const Record& about)
{
    const Deadline deadline(0.3);
    for (;; sleep_for(0.04)) {
        std::vector<Record> records = read_every_part(config, about);
        const auto is_running = [](const Record& record) { return record.phase == Phase::running; };
        if (deadline.passed() || std::none_of(records.begin(), records.end(), is_running))
            return records;
    }
}

// Other nodes may be about to give the same warning, and belong on its line.
constexpr Seconds straggler_patience = 0.3;

bool told_of_refusal(const std::vector<Record>& records)
{
    return std::any_of(records.begin(), records.end(),
                       [](const Record& record) { return record.refusal && record.refusal->printed; });
}

// The steps are over, whatever a late node last said.
std::vector<Record> as_ended(std::vector<Record> records)
{
    for (Record& record : records)
        if (record.phase == Phase::running)
            record.phase = Phase::ended;
    return records;
}

// In a heterogeneous job, the script or srun may only have passed on another part's failure.
Verdict deepest_among_parts(const Config& config, const Record& about, std::vector<Record> records)
{
    const auto all_parts = about.key.het_job ? std::make_shared<std::vector<Record>>(records) : nullptr;
    std::map<std::uint32_t, std::vector<Record>> parts;
    for (Record& record : records)
        parts[record.key.job].push_back(std::move(record));
    const Signatures signatures = load_signatures(config);
    const auto verdict_on = [&](std::vector<Record> part) {
        const RecordKey key = part.front().key;
        Evidence evidence{job_label(key), key.owner, about.launch ? about.key.step : "", std::move(part)};
        evidence.all_parts = all_parts;
        read_logs(evidence);
        return diagnose(evidence, signatures);
    };
    auto own = parts.extract(about.key.job);
    Verdict verdict = own ? verdict_on(std::move(own.mapped()))
                          : Verdict{.job = job_label(about.key), .cause = {Kind::none}};
    for (auto& [id, part] : parts) {
        if (std::all_of(part.begin(), part.end(), is_healthy))
            continue;
        Verdict other = verdict_on(as_ended(std::move(part)));
        if (depth_of(other.cause) > depth_of(verdict.cause)) {
            verdict.cause = std::move(other.cause);
            verdict.steps = std::move(other.steps);
        }
    }
    if (about.key.het_job)
        verdict.job = std::to_string(*about.key.het_job);
    return verdict;
}

// Warnings from all of a batch job's steps, and at its end the cause.
int speak_for_batch(const Config& config, inspect::Request& request, bool with_store)
{
    const Record& own = request.record;
    const bool ended = own.phase != Phase::running;
    std::vector<Record> records;
    if (with_store)
        records = ended && !is_healthy(own) ? read_settled(config, own) : read_related(config, own);
    if (!ended && inspect::has_new_warnings(records, request.told)) {
        sleep_for(straggler_patience);
        records = read_related(config, own);
    }
    records.push_back(own);
    std::string text = inspect::new_warnings(records, request.told);
    const bool told = told_of_refusal(records);
    if (ended && !std::all_of(records.begin(), records.end(), is_healthy)) {
        // A script that ended well has read only its own part so far.
        if (with_store && is_healthy(own))
            add_other_parts(config, own, records);
        text += inspect::epilogue(deepest_among_parts(config, own, std::move(records)), told);
    }
    return print(STDERR_FILENO, text) | answer(request);
}

int srun_epilogue(const Config& config, const Record& about, bool interactive)
{
    std::vector<Record> records = as_ended(read_settled(config, about));
    const bool told = told_of_refusal(records);
    const Verdict verdict = deepest_among_parts(config, about, std::move(records));
    // A shell passes on the status of whatever was typed last.
    return interactive && verdict.cause.kind == Kind::task_exit
               ? 0
               : print(STDOUT_FILENO, inspect::epilogue(verdict, told));
}

// Nodes cannot reach srun's own standard error, so srun reads their warnings from the store, ever more
// rarely, until it says on standard input that the step is over.
int follow(const Config& config, const Record& about)
{
    const auto step_ends_within = [](int milliseconds) {
        pollfd srun{STDIN_FILENO, POLLIN, 0};
        return poll(&srun, 1, milliseconds) != 0;
    };
    const auto look = [&] {
        alarm(5); // The way out of a store that hangs.
        std::vector<Record> records = read_every_part(config, about);
        alarm(0);
        return records;
    };
    inspect::Told told;
    bool last = false;
    for (int pause_ms = 200; !last && pause_ms < 60'000; pause_ms *= 2) {
        last = step_ends_within(pause_ms);
        std::vector<Record> records = look();
        if (!last && inspect::has_new_warnings(records, told)) {
            last = step_ends_within(Deadline(straggler_patience).milliseconds());
            records = look();
        }
        print(STDOUT_FILENO, inspect::new_warnings(records, told));
    }
    return 0;
}

} // namespace

int main(int argc, char** argv)
{
    if (argc < 2 || isatty(STDIN_FILENO)) {
        print(STDERR_FILENO, "swhy-inspect is started by spank_swhy.so, not by hand\n");
        return 2;
    }
    const std::string_view action = argv[1];
    auto request =
        inspect::parse_request(argc >= 3 ? argv[2] : read_some(STDIN_FILENO, largest_record).value_or(""));
    if (!request)
        return 1;
    const Config config = load_default_config();
    Record& record = request->record;
    if (action == "speak" || action == "speak-alone")
        return speak_for_batch(config, *request, action == "speak");
    if (action == "srun-epilogue" || action == "pty-epilogue")
        return srun_epilogue(config, record, action == "pty-epilogue");
    if (action == "follow" && record.launch)
        return follow(config, record);
    if (action == "inspect")
        inspect_files(config, record);
    else if (action == "backtrace")
        inspect::add_backtrace(record);
    else
        return 2;
    return answer(*request);
}
