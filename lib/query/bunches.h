// Findings of many jobs, sorted into those that say the same.
#pragma once

#include "query/patterns.h"

namespace swhy::query {

struct Bunch {
    const Finding* first = nullptr;
    Outcomes members;
    std::size_t count = 0;
    Confidence confidence = Confidence::confirmed;
    Strings nodes;
    bool uniform = true; // Their summaries are the same to the letter.

    std::string summary() const;
};

class Bunches {
public:
    // Those with the same key share a bunch, which counts each outcome once.
    void add(const std::string& key, const Finding& finding, const Outcome& outcome);

    std::vector<Bunch> list;

private:
    std::map<std::string, std::size_t> places_;
};

// A key without what differs between two runs of the same failure: nodes, times, and the ids of processes.
std::string likeness(const Finding& finding, const Outcome& outcome);

// The summary without the nodes that it names: "crash died of SIGSEGV".
std::string without_nodes(const Finding& finding, const std::string& job_nodes);

// The same for the failure alone, of a warning that one was passed over.
std::string passed_over_in(const Finding& warning, const Outcome& outcome);

std::vector<std::uint32_t> indexes_of(const Outcomes& members);
// "Tasks 7, 20-29 and 47"
std::string name_tasks(const Outcomes& members);
// "Jobs 101 and 105"
std::string name_jobs(const Outcomes& members);

} // namespace swhy::query
