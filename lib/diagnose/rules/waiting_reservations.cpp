// The reservations that keep a job from its nodes.
#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/rules/waiting.h"

#include <algorithm>

namespace swhy::rules {
namespace {

// The backfill scheduler plans in whole minutes, by default.
constexpr UnixMillis planning_slack = 120'000;

// False in doubt: one for a group, or for all but some, is not understood.
bool is_open_to(const Reservation& one, const SlurmJob& job, const Policy& policy)
{
    return !(one.users.empty() && one.accounts.empty()) &&
           (one.users.empty() || contains(one.users, policy.user)) &&
           (one.accounts.empty() || contains(one.accounts, job.account)) &&
           (one.partition.empty() || one.partition == job.partition);
}

bool would_take(const Reservation& one, const SlurmJob& job, const Policy& policy, NodePool pool)
{
    pool.keep_only(expand_hosts(one.nodes));
    return job.reservation.empty() && !one.of_cores && is_open_to(one, job, policy) && pool.suffices();
}

std::vector<Reservation> foreign_reservations(const SlurmJob& job, const Policy& policy, const NodePool& pool)
{
    std::vector<Reservation> all = policy.reservations;
    std::erase_if(all, [&](const Reservation& one) {
        return one.name == job.reservation || (one.of_cores && !job.whole_nodes) ||
               (one.magnetic && would_take(one, job, policy, pool));
    });
    std::stable_sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.start < b.start; });
    return all;
}

bool overlaps_run(const Reservation& one, const SlurmJob& job, const Place& place, UnixMillis start)
{
    const auto time = job.needed_time() ? job.needed_time() : place.partition.most_time;
    return one.end > start && (!time || static_cast<Seconds>(one.start - start) < *time * 1000);
}

void take_away(const Reservation& one, NodePool& pool)
{
    for (const std::string& node : expand_hosts(one.nodes))
        pool.remove(node);
}

// Slurm starts a job that the reservation is too short for, but ends it early. Maintenance overrides it.
bool is_worth_offering(const Reservation& one, const SlurmJob& job, const Policy& policy, NodePool pool)
{
    const auto time = job.needed_time();
    const UnixMillis start = std::max(one.start, policy.asked_at);
    const UnixMillis end = time ? start + static_cast<UnixMillis>(*time * 1000) : one.end;
    for (const Reservation& other : policy.reservations)
        if (other.name != one.name && other.start < end && other.end > start)
            take_away(other, pool);
    return end <= one.end && would_take(one, job, policy, std::move(pool));
}

std::string sentence_on(const Reservation& one, const SlurmJob& job, UnixMillis now)
{
    const std::string holds =
        format("Reservation {} holds {}{}", one.name, one.of_cores ? "cores of " : "", clip(one.nodes, 80));
    if (one.start <= now)
        return format("{} until {}.", holds, format_moment(one.end));
    const auto time = job.needed_time();
    return format(
        "{} from {} until {}, and {} would run into that.", holds, format_moment(one.start),
        format_moment(one.end),
        time ? format("the job's {}{}", job.least_time ? "--time-min of " : "", format_duration(*time))
             : "a job with no --time");
}

// For the first gap before a reservation that is worth trying.
std::string advice_to_slip_in(const Evidence& evidence, const std::vector<Reservation>& reservations,
                              bool busy)
{
    UnixMillis earliest = evidence.policy->asked_at;
    for (const Reservation& one : reservations) {
        const UnixMillis minutes_free = (one.start - earliest) / 60'000;
        // It takes a while to read this, and for the job to be scheduled.
        const UnixMillis margin = std::max<UnixMillis>(minutes_free / 20, 5);
        if (minutes_free > margin && !busy)
            return advice_to_shorten(evidence, minutes_free - margin) +
                   " Other jobs may still get there first, and only an admin can raise the limit again.";
        if (minutes_free > margin)
            return format(
                "Its nodes are busy too. The less time it asks for, the likelier it still fits in before "
                "reservation {}.",
                one.name);
        earliest = one.end;
    }
    return {};
}

} // namespace

std::vector<Reservation> reservations_in_the_way(const SlurmJob& job, const Place& place,
                                                 const NodePool& pool)
{
    const std::vector<Reservation> all = foreign_reservations(job, place.policy, pool);
    UnixMillis earliest = place.policy.asked_at;
    const auto find_next = [&] {
        NodePool left = pool;
        return std::find_if(all.begin(), all.end(), [&](const Reservation& one) {
            if (!overlaps_run(one, job, place, earliest))
                return false;
            take_away(one, left);
            return !left.suffices();
        });
    };
    constexpr std::size_t most_named = 3;
    std::vector<Reservation> found;
    for (auto next = find_next(); next != all.end() && found.size() < most_named; next = find_next()) {
        found.push_back(*next);
        earliest = next->end;
    }
    return found;
}

std::vector<Reservation> reservation_awaited(const SlurmJob& job, const Place& place, const NodePool& pool)
{
    for (const Reservation& one : foreign_reservations(job, place.policy, pool)) {
        // Slurm's estimate may ignore a reservation, though it will not start the job into one.
        const bool overlaps = job.reservation.empty() && overlaps_run(one, job, place, job.start);
        if (job.start < place.policy.asked_at ||
            !(overlaps || std::abs(job.start - one.end) <= planning_slack))
            continue;
        NodePool left = pool;
        take_away(one, left);
        if (!left.suffices())
            return {one};
    }
    return {};
}

void add_reservations(const Evidence& evidence, const SlurmJob& job,
                      const std::vector<Reservation>& reservations, const NodePool& pool, Finding& cause)
{
    const Policy& policy = *evidence.policy;
    for (const Reservation& one : reservations) {
        cause.evidence.push_back(sentence_on(one, job, policy.asked_at));
        if (cause.advice.empty() && is_worth_offering(one, job, policy, pool))
            cause.advice.push_back(format("You may use that reservation. If the job is meant for it: "
                                          "`scontrol update JobId={} ReservationName={}`.",
                                          evidence.job, one.name));
    }
    if (!cause.advice.empty())
        return;
    NodePool free = pool;
    free.occupy(policy.busy_cpus);
    const bool busy = !free.suffices();
    if (busy && job.start > reservations.back().end + planning_slack)
        cause.evidence.emplace_back("Other jobs hold its nodes too, and may do so for longer than that.");
    else if (std::string advice = advice_to_slip_in(evidence, reservations, busy); !advice.empty())
        cause.advice.push_back(std::move(advice));
}

} // namespace swhy::rules
