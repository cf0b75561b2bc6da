#include "slurm/limits.h"

#include "base/format.h"
#include "slurm/amounts.h"
#include "slurm/row.h"

#include <algorithm>
#include <set>
#include <utility>

namespace swhy::slurm {
namespace {

using Scope = Limit::Scope;
using Measure = Limit::Measure;

struct Field {
    std::string_view key;
    Scope scope;
    Measure measure;
    std::string_view counted = Limit::jobs; // Where it is one number, and no list of resources.
};

constexpr Field fields[] = {
    {"GrpJobs", Scope::group, Measure::amount},
    {"GrpSubmitJobs", Scope::group, Measure::amount, Limit::submissions},
    {"MaxSubmitJobsPU", Scope::user, Measure::amount, Limit::submissions},
    {"MaxSubmitJobsPA", Scope::account, Measure::amount, Limit::submissions},
    {"GrpWall", Scope::group, Measure::minutes},
    {"GrpTRES", Scope::group, Measure::amount},
    {"GrpTRESMins", Scope::group, Measure::minutes},
    {"GrpTRESRunMins", Scope::group, Measure::running_minutes},
    {"MaxWallPJ", Scope::job, Measure::minutes},
    {"MaxTRESPJ", Scope::job, Measure::amount},
    {"MaxTRESPN", Scope::node, Measure::amount},
    {"MaxTRESMinsPJ", Scope::job, Measure::minutes},
    {"MinTRESPJ", Scope::least, Measure::amount},
    {"MaxJobs", Scope::user, Measure::amount},
    {"MaxJobsPU", Scope::user, Measure::amount},
    {"MaxTRESPU", Scope::user, Measure::amount},
    {"MaxTRESRunMinsPU", Scope::user, Measure::running_minutes},
    {"MaxJobsPA", Scope::account, Measure::amount},
    {"MaxTRESPA", Scope::account, Measure::amount},
    {"MaxTRESRunMinsPA", Scope::account, Measure::running_minutes},
};

// Of "100(42)" or "N(42.50)".
std::uint64_t used_in(std::string_view value)
{
    return parse_integer<std::uint64_t>(after(value, "(", ".)")).value_or(0);
}

std::vector<Limit> limits_in(const Row& row)
{
    std::vector<Limit> limits;
    for (const Field& field : fields)
        for (const std::string_view entry : split(get(row, field.key), ',')) {
            const std::size_t equals = entry.find('=');
            const std::string_view value = entry.substr(equals + 1);
            const auto size = parse_integer<std::uint64_t>(value.substr(0, value.find('(')));
            if (!size)
                continue;
            Limit& limit = limits.emplace_back(
                Limit{.scope = field.scope,
                      .measure = field.measure,
                      .resource = std::string(equals == entry.npos ? field.counted : entry.substr(0, equals)),
                      .size = *size,
                      .used = used_in(value)});
            if (field.key == "GrpTRESMins")
                limit.claimed = used_in(
                    after(format(",{}", get(row, "GrpTRESRunMins")), format(",{}=", limit.resource), ","));
        }
    return limits;
}

// The first of its kind stays.
Limit& keep(Limit limit, Qos& qos)
{
    const auto same = std::find_if(qos.limits.begin(), qos.limits.end(), [&](const Limit& other) {
        return other.scope == limit.scope && other.measure == limit.measure &&
               other.resource == limit.resource;
    });
    return same == qos.limits.end() ? qos.limits.emplace_back(std::move(limit)) : *same;
}

// A QOS shows its limits for each user or account only beside what one of them uses: "lab={...}", and
// "1000={...}" or "alice(1000)={...}".
void take_shares(std::string_view text, std::uint32_t user, Qos& qos)
{
    const std::string id = std::to_string(user);
    const std::string named_id = format("({})", id);
    for (const std::string_view share : split(text, '}')) {
        const std::size_t brace = share.find("={");
        if (brace == share.npos)
            continue;
        std::string_view whose = share.substr(0, brace);
        whose.remove_prefix(whose.find_last_of(" =") + 1);
        Row row;
        take_line(share.substr(brace + 2), row);
        for (Limit& limit : limits_in(row)) {
            const std::uint64_t used = std::exchange(limit.used, 0);
            Limit& kept = keep(std::move(limit), qos);
            if (kept.scope == Scope::account)
                kept.used_by_account.emplace(whose, used);
            else if (whose == id || whose.ends_with(named_id))
                kept.used = used;
        }
    }
}

std::string without_id(std::string_view name)
{
    return std::string(name.substr(0, name.rfind('(')));
}

// Slurm sends every account, and a site may have thousands.
void keep_own_accounts(std::vector<Association>& associations)
{
    std::map<std::string, std::string> parents;
    for (const Association& one : associations)
        if (!one.personal)
            parents.emplace(one.account, one.parent);
    std::set<std::string> own;
    for (const Association& one : associations)
        for (std::string account = one.account; one.personal && own.insert(account).second;)
            account = parents[account];
    std::erase_if(associations, [&](const Association& one) { return !own.contains(one.account); });
}

} // namespace

void take_limits(std::string_view text, std::uint32_t user, Policy& policy)
{
    for (const std::string_view line : split(text, '\n')) {
        const std::string_view own = line.substr(0, line.find(" Account Limits="));
        Row row;
        take_line(own, row);
        if (line.starts_with("QOS=")) {
            policy.qos.push_back({without_id(get(row, "QOS")), limits_in(row)});
            take_shares(line.substr(own.size()), user, policy.qos.back());
        }
        else if (line.starts_with("ClusterName="))
            policy.associations.push_back({.account = std::string(get(row, "Account")),
                                           .personal = !get(row, "UserName").empty(),
                                           .partition = std::string(get(row, "Partition")),
                                           .parent = without_id(get(row, "ParentAccount")),
                                           .limits = limits_in(row)});
    }
    keep_own_accounts(policy.associations);
}

void take_qos_details(std::string_view text, Policy& policy)
{
    for (const std::string_view line : split(text, '\n')) {
        const auto columns = split(line, '|');
        for (Qos& qos : policy.qos) {
            if (columns.size() != 6 || qos.name != columns[0])
                continue;
            qos.overrides_partition_qos = contains(columns[1], "OverPartQOS");
            qos.lifts_most_time = contains(columns[1], "PartitionTimeLimit");
            qos.lifts_most_nodes = contains(columns[1], "PartitionMaxNodes");
            qos.lifts_fewest_nodes = contains(columns[1], "PartitionMinNodes");
            if (const auto most = number(columns[4]))
                keep({Scope::user, Measure::amount, std::string(Limit::submissions), *most}, qos);
            if (const auto most = number(columns[5]))
                keep({Scope::account, Measure::amount, std::string(Limit::submissions), *most}, qos);
            // Its amounts are percentages, which the controller has worked out.
            if (contains(columns[1], "Relative"))
                continue;
            for (const auto& [resource, size] : parse_tres(columns[2]))
                keep({Scope::user, Measure::amount, resource, size}, qos);
            for (const auto& [resource, size] : parse_tres(columns[3]))
                keep({Scope::account, Measure::amount, resource, size}, qos);
        }
    }
}

void take_qos_choices(std::string_view text, Policy& policy)
{
    for (const std::string_view line : split(text, '\n')) {
        const auto columns = split(line, '|');
        for (Association& association : policy.associations)
            if (columns.size() == 3 && association.personal && association.account == columns[0] &&
                association.partition == columns[1]) {
                const auto names = split(columns[2], ',');
                association.qos.assign(names.begin(), names.end());
            }
    }
}

} // namespace swhy::slurm
