// The sources of one question. It remembers which are away, so that each costs one wait at most.
#pragma once

#include "query/options.h"
#include "slurm/client.h"
#include "store/index.h"

namespace swhy::query {

class Session {
public:
    Session(const Config& config, const Options& options);

    const Config& config;
    const Options& options;
    const bool reads_all;
    const std::string local_cluster; // Empty where it is not known.

    std::uint32_t user() const; // The one asked for, or the caller.
    // Refuses a question about another user from a caller who may not read their records.
    Status check_user() const;

    using Owner = std::optional<std::uint32_t>; // None is every user.
    // Every user, for a caller who reads all and named nobody.
    Owner owner_in_view() const;
    const store::Claims& claims_of(Owner owner);
    const std::vector<store::Area>& areas_of(Owner owner);
    const std::vector<store::Area>& areas() { return areas_of(owner_in_view()); }
    // Why their records in the store are out of reach, if they are.
    const Strings& barriers_to(Owner owner);
    // The same as a sentence to append to an error, or nothing.
    std::string unsearched(Owner owner);
    // `job` or `since` narrows it. Unless a journal was asked for, this host's is tried, and may fail
    // quietly.
    Result<std::vector<store::StoredJob>>
    journal(std::optional<std::uint32_t> job, std::optional<std::uint32_t> owner, UnixMillis since = 0) const;

    // `in_hand`: how many records could answer without Slurm. With some, Slurm gets little time.
    slurm::Jobs controller(const std::string& cluster, std::uint32_t id, std::size_t in_hand);
    slurm::Jobs accounting(const std::string& cluster, std::uint32_t id, std::size_t in_hand);
    // Each holds the one before it, and costs Slurm more.
    enum class Depth { nodes, limits, details };
    // Null if the controller cannot be asked.
    std::shared_ptr<const Policy> policy(const std::string& cluster, std::uint32_t owner, Depth depth);
    StringMap down_nodes(const std::string& cluster, const std::string& nodes);
    // user()'s jobs. From then on the controller is asked only about those that it knows.
    const slurm::Jobs& queue(std::size_t in_hand);
    slurm::Jobs history(UnixMillis since);
    // These jobs will be asked about, so one call of sacct is to serve them all.
    void expect(std::vector<std::uint32_t> ids) { expected_ = std::move(ids); }

    std::optional<Error> controller_problem;
    std::optional<Error> accounting_problem;

private:
    std::optional<slurm::Client> client(const std::string& cluster, std::size_t in_hand) const;

    std::map<Owner, store::Claims> claims_;
    std::map<Owner, std::vector<store::Area>> areas_;
    std::map<Owner, Strings> barriers_;
    std::map<std::tuple<std::string, std::uint32_t, Depth>, std::shared_ptr<const Policy>> policies_;
    std::optional<slurm::Jobs> queue_;
    std::vector<std::uint32_t> expected_;
    std::optional<slurm::Jobs> accounted_;
    std::size_t controller_calls_ = 0;
};

} // namespace swhy::query
