// A name such as "job.out" serves job after job. This finds, among the owner's jobs with the nearest ids,
// those that wrote to a job's log while it ran or soon after.
#pragma once

#include "diagnose/evidence.h"
#include "query/session.h"

namespace swhy::query {

class LogWriters {
public:
    explicit LogWriters(Session& session) : session_(session) {}

    // Cuts off what other jobs added before or after, names in `missing` the logs that a later job took over,
    // and adds those written at the same time to `shared_logs`.
    void sort_out(Evidence& evidence);

private:
    struct Writer {
        std::string job;
        Strings paths;
        UnixMillis started = 0;
        UnixMillis ended = 0; // The latest that it can have been.
    };

    class Neighbour {
    public:
        explicit Neighbour(store::StoredJob job);
        // Its step of the same name and index as `like`, or else its script or any other.
        const Writer& counterpart(const RecordKey& like);
        bool has_task(const RecordKey& like) const;

    private:
        store::StoredJob job_;
        std::map<std::pair<std::optional<std::uint32_t>, std::string>, std::size_t> steps_;
        std::size_t fallback_ = 0;
        std::map<std::size_t, Writer> read_;
    };

    using Family = std::tuple<std::uint32_t, std::string, std::uint32_t>; // Owner, cluster and id.

    void look_around(const RecordKey& key);
    // The last to start comes first.
    std::vector<const Writer*> other_writers(const Record& own, const std::string& path);
    // False if nothing in it can be told to be the job's.
    bool claim(LogTail& log, Evidence& evidence);

    Session& session_;
    std::map<Family, Neighbour> known_;
    Family centre_;
    std::vector<Neighbour*> around_;
};

} // namespace swhy::query
