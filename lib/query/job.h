// Brings a job's records and Slurm's view of it together, and never those of two jobs that shared an id.
#pragma once

#include "query/array_gap.h"
#include "query/session.h"
#include "store/read.h"

namespace swhy::query {

// What is diagnosed as one: a job, a task of an array, or a part of a heterogeneous job.
struct Part {
    std::uint32_t raw_id = 0;
    std::vector<std::uint32_t> indexes; // Of an array's tasks; several while they wait as one.
    std::optional<std::uint32_t> het_offset;
    std::vector<const store::Item*> items;
    std::optional<slurm::Job> slurm;
};

struct Attempts {
    Evidence latest;               // Without logs.
    std::vector<Evidence> earlier; // Oldest first.
    std::uint32_t restart = 0;     // Of the latest.
};

class Job {
public:
    static Result<Job> find(Session& session, const Target& target);
    // From records alone.
    Job(Session& session, store::StoredJob stored);
    Job(Job&&) = default;

    Target target; // With the array's id and the index, where a task was asked for by its raw id.
    std::uint32_t owner = 0;
    std::string cluster;
    std::vector<Part> parts; // Never empty after find().
    ArrayGap gap;            // Among the tasks that were asked for.
    Strings missing;

    bool is_array() const;
    bool is_single() const { return parts.size() == 1 && (!is_array() || target.indexes.size() == 1); }
    std::vector<std::uint32_t> known_indexes() const;
    // The N of an array's %N, while the controller remembers a task.
    std::optional<std::uint32_t> throttle() const;
    std::string name_of(const Part& part) const; // "123", "123_7" or "123+1"

    // Nothing if the part turns out to be an earlier job's.
    std::optional<Attempts> load(const Part& part, store::Detail detail = store::Detail::whole);
    // Adds accounting's view to the parts that there are, asking once at most. False if it added nothing.
    bool consult_accounting();
    // load() does this; it is needed again after consult_accounting().
    void attach_view(const Part& part, Attempts& attempts);
    // Of the cluster where it ran; null if that cannot be asked.
    std::shared_ptr<const Policy> policy(Session::Depth depth);
    // Those of these logs that the script of another of the array's tasks writes to.
    Strings shared_among(const std::vector<LogTail>& logs, const Part& part);
    // Adds to `missing` what of the owner's records is out of reach.
    void admit_unsearched();

private:
    explicit Job(Session& session) : session_(session) {}
    void take_records(store::StoredJob stored);
    void make_parts(slurm::Jobs views);
    void complete_array(const ArrayShape& shape);
    void place_emptied_row();
    void read_all_parts();
    Status keep_wanted_parts();
    Status check_step();
    void add_views(slurm::Jobs views, bool new_parts);
    bool predates_slurm(const std::vector<Record>& records) const;
    std::string slurm_cluster() const;

    Session& session_;
    store::StoredJob stored_;
    std::optional<slurm::Job> emptied_; // The row of an array's cancelled tasks, without their indexes.
    UnixMillis submitted_ = 0;          // Of the latest job among the records.
    UnixMillis slurm_submitted_ = 0;
    std::string slurm_name_;
    // Of a heterogeneous job as a whole, even if only one part is asked about.
    std::shared_ptr<const std::vector<Record>> all_parts_;
    std::optional<std::vector<Record>> two_scripts_; // Of different tasks, to compare their logs' paths.
    std::map<std::string, StringMap> down_nodes_;    // By the list of nodes asked about.
    bool ask_slurm_ = true;
    bool accounting_asked_ = false;
};

// By its id, or by the name that Slurm gives its output.
Result<Job> find_named(Session& session, std::string_view text);
// For a job none of whose parts can be loaded.
Error only_of_earlier_job(const Job& job);

} // namespace swhy::query
