#include "query/session.h"

#include "base/format.h"
#include "store/access.h"
#include "store/barriers.h"
#include "store/journal_read.h"
#include "store/journal_send.h"

#include <algorithm>
#include <cerrno>
#include <unistd.h>

namespace swhy::query {
namespace {

slurm::Jobs take(Result<slurm::Jobs> asked, std::optional<Error>& problem)
{
    if (!asked)
        problem = asked.error();
    return std::move(asked).value_or({});
}

slurm::Jobs with_id(const slurm::Jobs& jobs, std::uint32_t id)
{
    slurm::Jobs chosen;
    std::copy_if(jobs.begin(), jobs.end(), std::back_inserter(chosen),
                 [&](const slurm::Job& job) { return job.id == id || job.family() == id; });
    return chosen;
}

bool have_ended(const slurm::Jobs& jobs)
{
    return !jobs.empty() && std::all_of(jobs.begin(), jobs.end(), [](const slurm::Job& job) {
        return !job.stand_in && job.ended != 0 && job.facts.state != "REQUEUED";
    });
}

} // namespace

Session::Session(const Config& config, const Options& options)
    : config(config), options(options), reads_all(store::reads_all(config)),
      local_cluster(slurm::local_cluster())
{
}

std::uint32_t Session::user() const
{
    return options.user.value_or(geteuid());
}

Status Session::check_user() const
{
    if (user() != geteuid() && !reads_all)
        return Error{format("only {}, root and support staff may ask about {}'s jobs",
                            store::user_name(user()), store::user_name(user()))};
    return Done{};
}

Session::Owner Session::owner_in_view() const
{
    return reads_all ? options.user : geteuid();
}

const store::Claims& Session::claims_of(Owner owner)
{
    if (!claims_.contains(owner))
        claims_.emplace(owner, store::find_claims(config, owner));
    return claims_.at(owner);
}

const std::vector<store::Area>& Session::areas_of(Owner owner)
{
    const auto [entry, added] = areas_.try_emplace(owner);
    if (added)
        entry->second = store::find_areas(claims_of(owner), owner);
    return entry->second;
}

const Strings& Session::barriers_to(Owner owner)
{
    const auto [entry, added] = barriers_.try_emplace(owner);
    // Whoever names a journal may well have no store.
    if (added && !options.journal)
        entry->second = store::find_barriers(claims_of(owner), areas_of(owner));
    return entry->second;
}

std::string Session::unsearched(Owner owner)
{
    const Strings& barriers = barriers_to(owner);
    return barriers.empty() ? "" : ". Not searched: " + join_and(barriers);
}

Result<std::vector<store::StoredJob>>
Session::journal(std::optional<std::uint32_t> job, std::optional<std::uint32_t> owner, UnixMillis since) const
{
    const journal::Search search{options.journal.value_or(""), job, owner, options.cluster, since};
    if (options.journal)
        return journal::find_jobs(search);
    if (config.journal && journal::present())
        return journal::find_jobs(search).value_or({});
    return std::vector<store::StoredJob>();
}

std::optional<slurm::Client> Session::client(const std::string& cluster, std::size_t in_hand) const
{
    if (!options.slurm)
        return std::nullopt;
    // With slurmctld down, its commands retry for MessageTimeout, 10 s by default.
    const Seconds timeout = in_hand > 0 ? 1.5 + static_cast<double>(in_hand) / 1000 : 20;
    return slurm::Client{cluster == local_cluster ? "" : cluster, timeout};
}

slurm::Jobs Session::controller(const std::string& cluster, std::uint32_t id, std::size_t in_hand)
{
    const auto slurm = client(cluster, in_hand);
    if (!slurm || controller_problem)
        return {};
    if (queue_) {
        // Hundreds of workers must not become hundreds of calls.
        constexpr std::size_t most_calls = 64;
        slurm::Jobs brief = with_id(*queue_, id);
        // The queue has no numbers. They are fetched for the first job, and wherever they may change the
        // reason.
        const bool is_plain_wait = std::all_of(brief.begin(), brief.end(), [](const slurm::Job& job) {
            return job.facts.state == "PENDING" &&
                   (!job.facts.awaits_policy() || contains(job.facts.reason, "Jobs"));
        });
        const bool waits = in_hand == 0 && !brief.empty() && brief[0].facts.state == "PENDING";
        if (brief.empty() || (in_hand == 0 && is_plain_wait && controller_calls_ > 0))
            return brief;
        if ((in_hand > 0 || waits) && ++controller_calls_ > most_calls)
            return waits ? brief : slurm::Jobs();
    }
    // A job that accounting has seen end is not worth a long wait for a controller that may be down.
    if (const auto hasty = client(cluster, 1); hasty && in_hand == 0) {
        auto asked = hasty->controller(id);
        if (asked || asked.error().code != ETIMEDOUT || have_ended(accounting(cluster, id, 0)))
            return take(std::move(asked), controller_problem);
    }
    return take(slurm->controller(id), controller_problem);
}

slurm::Jobs Session::accounting(const std::string& cluster, std::uint32_t id, std::size_t in_hand)
{
    auto slurm = client(cluster, in_hand);
    if (!slurm || accounting_problem)
        return {};
    // slurmdbd is often slow, and is asked only for what the records lack.
    slurm->timeout *= 2;
    if (std::find(expected_.begin(), expected_.end(), id) == expected_.end())
        return take(slurm->accounting({id}), accounting_problem);
    if (!accounted_)
        accounted_ = take(slurm->accounting(expected_), accounting_problem);
    return with_id(*accounted_, id);
}

std::shared_ptr<const Policy> Session::policy(const std::string& cluster, std::uint32_t owner, Depth depth)
{
    const auto slurm = client(cluster, 1);
    if (!slurm || controller_problem)
        return nullptr;
    std::shared_ptr<const Policy> last;
    for (const Depth level : {Depth::nodes, Depth::limits, Depth::details}) {
        if (level > depth)
            break;
        auto& kept = policies_[{cluster, owner, level}];
        if (!kept) {
            Policy deeper = last ? *last : slurm->policy(store::user_name(owner));
            if (level == Depth::limits)
                slurm->add_limits(owner, deeper);
            if (level == Depth::details)
                slurm->add_details(deeper);
            kept = std::make_shared<Policy>(std::move(deeper));
        }
        last = kept;
    }
    return last;
}

StringMap Session::down_nodes(const std::string& cluster, const std::string& nodes)
{
    const auto slurm = client(cluster, 1);
    return slurm && !controller_problem && !nodes.empty() ? slurm->down_nodes(nodes) : StringMap();
}

const slurm::Jobs& Session::queue(std::size_t in_hand)
{
    const auto slurm = client(options.cluster, in_hand);
    if (!queue_)
        queue_ =
            slurm && !controller_problem ? take(slurm->queue(user()), controller_problem) : slurm::Jobs();
    return *queue_;
}

slurm::Jobs Session::history(UnixMillis since)
{
    const auto slurm = client(options.cluster, 0);
    return slurm && !accounting_problem ? take(slurm->history(user(), since), accounting_problem)
                                        : slurm::Jobs();
}

} // namespace swhy::query
