// A part's records, sorted into attempts and set beside Slurm's view.
#include "query/job.h"

#include "base/hostlist.h"

#include <algorithm>

namespace swhy::query {
namespace {

constexpr UnixMillis rounding = 1000; // Slurm's times are in whole seconds.
using store::largest_skew;

// Ids wrap, and a reinstalled cluster starts again at 1. Clocks differ too, so a short gap alone proves
// nothing.
bool are_of_earlier_job(const std::vector<Record>& records, const slurm::Job& view)
{
    const SlurmJob& facts = view.facts;
    std::uint32_t restart = 0;
    UnixMillis last_seen = store::submitted_at(records);
    const Record* script = nullptr;
    for (const Record& record : records) {
        restart = std::max(restart, record.key.restart);
        last_seen = std::max(last_seen, store::ended_at(record));
        if (record.is_batch())
            script = &record;
    }
    // Accounting does not count restarts, and a requeue renews the time of submission.
    const bool counted = facts.from_controller();
    if (counted && (facts.restarts < restart || (facts.restarts == restart && facts.state == "PENDING")))
        return true;
    const Record& any = script ? *script : records.front();
    const bool renamed = !any.job_name.empty() && !facts.name.empty() && any.job_name != facts.name;
    if (counted && facts.restarts > restart)
        return renamed && last_seen < view.submitted;

    if (last_seen + rounding >= view.submitted)
        return false;
    if (last_seen + largest_skew < view.submitted || renamed)
        return true;
    if (!any.job_nodes.empty() && !facts.nodes.empty() &&
        expand_hosts(any.job_nodes) != expand_hosts(facts.nodes))
        return true;
    if (script && counted && !facts.batch)
        return true;
    if (!script || script->phase != Phase::ended || script->tasks.empty() || !script->tasks[0].end)
        return false;
    const Ending& end = *script->tasks[0].end;
    // sacct may have taken 128 off.
    const bool same_code = end.code == facts.exit_code || (!counted && end.code == facts.exit_code + 128);
    return facts.state == "RUNNING" || (facts.state == "COMPLETED" && end.failed()) ||
           (facts.state == "FAILED" && end.signal == 0 && !same_code);
}

} // namespace

std::optional<Attempts> Job::load(const Part& part, store::Detail detail)
{
    store::Loaded loaded = store::read_latest(stored_, part.items, detail);
    std::vector<Record>& records = loaded.records;
    if (!records.empty()) {
        const UnixMillis submitted = store::submitted_at(records);
        const bool older_sibling = is_array() && submitted != 0 && submitted < submitted_;
        if (part.slurm ? are_of_earlier_job(records, *part.slurm) : older_sibling || predates_slurm(records))
            loaded = {};
    }
    if (records.empty() && loaded.damaged.empty() && !part.slurm)
        return std::nullopt;

    const Evidence blank{.job = name_of(part), .owner = owner, .only_step = target.step};
    Attempts attempts{blank};
    Evidence& latest = attempts.latest;
    latest.missing = std::move(loaded.damaged);
    latest.all_parts = all_parts_;
    for (const Record& record : records)
        attempts.restart = std::max(attempts.restart, record.key.restart);
    std::map<std::uint32_t, Evidence> earlier;
    const auto is_latest = [&](const Record& record) { return record.key.restart == attempts.restart; };
    const auto first_earlier = std::partition(records.begin(), records.end(), is_latest);
    for (auto record = first_earlier; record != records.end(); ++record)
        earlier.try_emplace(record->key.restart, blank).first->second.records.push_back(std::move(*record));
    records.erase(first_earlier, records.end());
    latest.records = std::move(records);
    for (auto& [restart, evidence] : earlier) {
        evidence.superseded = true;
        attempts.earlier.push_back(std::move(evidence));
    }
    attach_view(part, attempts);
    return attempts;
}

void Job::read_all_parts()
{
    if (parts.size() < 2 || parts[0].het_offset != 0U)
        return;
    std::vector<Record> records;
    for (const Part& part : parts)
        if (auto attempts = load(part, store::Detail::for_diagnosis))
            std::ranges::move(attempts->latest.records, std::back_inserter(records));
    all_parts_ = std::make_shared<std::vector<Record>>(std::move(records));
}

void Job::attach_view(const Part& part, Attempts& attempts)
{
    Evidence& latest = attempts.latest;
    if (!part.slurm)
        return;
    // Accounting may know a later job with this id, which left no records.
    if (!part.slurm->facts.from_controller() && !latest.records.empty() &&
        are_of_earlier_job(latest.records, *part.slurm))
        attempts = {{.job = latest.job, .owner = owner, .only_step = target.step}};

    SlurmJob& facts = latest.slurm.emplace(part.slurm->facts);
    // Accounting does not count restarts, but a job that ran and now has no nodes went back to the queue.
    const bool cancelled_while_requeued = facts.only_accounted() && facts.state == "CANCELLED" &&
                                          facts.nodes.empty() && !latest.records.empty();
    if (!facts.from_controller())
        facts.restarts = attempts.restart + (cancelled_while_requeued ? 1 : 0);
    // Slurm names an output file for every part of a heterogeneous job, but only the first runs the script.
    if (part.het_offset.value_or(0) > 0)
        facts.output = facts.error_output = "";
    latest.superseded = !latest.records.empty() && facts.restarts > attempts.restart;
    if (facts.from_controller() && facts.awaits_policy())
        latest.policy = policy(Session::Depth::details);
    else if (facts.from_controller() && facts.awaits_turn())
        latest.policy = policy(Session::Depth::nodes);
    const auto is_lost = [](const Record& record) { return record.phase == Phase::lost; };
    if (facts.state == "NODE_FAIL" || std::any_of(latest.records.begin(), latest.records.end(), is_lost)) {
        const std::string nodes =
            facts.nodes.empty() && !latest.records.empty() ? latest.records[0].job_nodes : facts.nodes;
        if (!down_nodes_.contains(nodes))
            down_nodes_[nodes] = session_.down_nodes(slurm_cluster(), nodes);
        facts.down_nodes = down_nodes_[nodes];
    }
}

// For a part that Slurm has no view of: its records are older than a sibling that Slurm does know.
bool Job::predates_slurm(const std::vector<Record>& records) const
{
    const auto is_before = [&](const Record& record) {
        const bool renamed = !record.job_name.empty() && record.job_name != slurm_name_;
        return store::ended_at(record) + (renamed ? rounding : largest_skew) < slurm_submitted_;
    };
    return std::all_of(records.begin(), records.end(), is_before);
}

} // namespace swhy::query
