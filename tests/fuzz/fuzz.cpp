// libFuzzer targets for all that swhy reads from users. SWHY_FUZZ names the one to run; see run.
#include "base/json.h"
#include "diagnose/diagnose.h"
#include "net/spec.h"
#include "query/fold.h"
#include "query/secrets.h"
#include "slurm/jobs.h"
#include "slurm/limits.h"
#include "slurm/partitions.h"
#include "store/journal.h"
#include "store/read.h"

#include <algorithm>
#include <cstdlib>

using namespace swhy;

namespace {

void require(bool condition)
{
    if (!condition)
        std::abort();
}

// Whatever went in, the answer is one line of JSON in printable ASCII.
Verdict answer(const Evidence& evidence)
{
    static const Signatures signatures = load_signatures({});
    Verdict verdict = diagnose(evidence, signatures);
    const std::string json = to_json(encode_full(verdict));
    require(static_cast<bool>(parse_json(json)));
    require(
        std::all_of(json.begin(), json.end(), [](char letter) { return letter >= ' ' && letter <= '~'; }));
    return verdict;
}

// A record on each line, through the checks that the store's reader makes.
void fuzz_records(std::string_view text)
{
    store::StoredJob job;
    for (const std::string_view line : split(text, '\n'))
        if (const auto record = parse_record(line)) {
            require(static_cast<bool>(parse_record(serialize(*record))));
            require(!contains(join(journal::entry_fields(*record, ""), ""), "\n"));
            job.owner = record->key.owner;
            job.cluster = record->key.cluster;
            job.items.push_back({{record->key}, "", std::string(line)});
        }
    std::vector<const store::Item*> items;
    for (const store::Item& item : job.items)
        items.push_back(&item);
    const Evidence evidence{.job = "1", .records = store::read_latest(job, items).records};
    if (evidence.records.empty())
        return;
    const query::Outcome outcome{.verdict = answer(evidence), .nodes = evidence.records[0].job_nodes};
    query::fold("1", {outcome, outcome, outcome}, query::Plurality::jobs);
}

void fuzz_logs(std::string_view text)
{
    const Strings lines = clean_lines(text);
    require(!contains(join(lines, ""), "\x1b"));
    answer({.job = "1", .logs = {{"log", lines}}});
    query::Redactor({}).clean_all(lines);
}

void fuzz_specs(std::string_view text)
{
    (void)net::parse_spec(text, {});
    (void)store::parse_file_name(text, 1);
    if (const auto target = query::parse_target(text))
        require(query::parse_target(target->text()).value_or({}).text() == target->text());
}

void fuzz_slurm(std::string_view text)
{
    auto policy = std::make_shared<Policy>(Policy{.partitions = slurm::parse_partitions(text, text, {})});
    policy->reservations = slurm::parse_reservations(text, policy->partitions);
    slurm::take_node_states(text, *policy);
    slurm::take_limits(text, 1, *policy);
    slurm::take_qos_details(text, *policy);
    slurm::take_qos_choices(text, *policy);
    for (const auto parse : {slurm::parse_controller, slurm::parse_accounting, slurm::parse_queue})
        for (const slurm::Job& job : parse(text))
            answer({.job = "1", .slurm = job.facts, .policy = policy});
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size)
{
    static const std::map<std::string, void (*)(std::string_view)> targets = {
        {"records", fuzz_records}, {"logs", fuzz_logs}, {"specs", fuzz_specs}, {"slurm", fuzz_slurm}};
    static const auto target = targets.at(lookup(current_environment(), "SWHY_FUZZ"));
    target({data, size});
    return 0;
}
