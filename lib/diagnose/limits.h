// Which limits of a QOS or an account bind a job, and how far it goes towards them.
#pragma once

#include "diagnose/evidence.h"

namespace swhy {

// A partition and a QOS in which a job could run.
struct Place {
    const Policy& policy;
    const Partition& partition;
    std::string qos;
};

bool keeps_partition(const SlurmJob& job, const Place& place);

struct Bound {
    const Limit& limit;
    std::string holder; // "QOS short", "account lab"
    bool of_qos = false;
    bool personal = false;
    std::uint64_t used = 0;
    std::uint64_t held = 0;             // By the job, of the limit's resource.
    std::optional<std::uint64_t> asked; // Absent if that depends on a time which the job does not name.

    // However few other jobs run, it is too large or too small.
    bool bars() const;
    // It bars the job, or has too little left now for that many such jobs.
    bool blocks(std::uint32_t jobs = 1) const;
    // What is granted once, and is spent by jobs that have ended.
    bool is_budget() const;
};

// The user's, with that account and for that partition; null if it is not known.
const Association* association_of(const SlurmJob& job, const Policy& policy, std::string_view partition);
// Of each kind of limit, the first that is set decides: the partition's QOS, the job's, its association.
std::vector<Bound> bounds_of(const SlurmJob& job, const Place& place);
// PrivateData hides the accounts above the user's own association, and so their limits.
bool are_accounts_hidden(const SlurmJob& job, const Policy& policy);

} // namespace swhy
