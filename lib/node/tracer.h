// One step's side of the eBPF tracer.
#pragma once

#include "base/file.h"
#include "node/tracer_layout.h"
#include "record/record.h"

namespace swhy::node {

std::string tracer_folder();
bool tracer_is_loaded();
// From now on, the tracer follows the descendants of the calling process, a slurmstepd.
Status trace_descendants(std::uint32_t job);

// For a child of a traced slurmstepd that is no part of the job.
class TracerExit {
public:
    TracerExit();
    // The calling process and its later children are not followed. Allocates nothing.
    void take() const;

private:
    std::string map_path_; // Not the map itself, which only root can open.
};

// Removes what steps left in the maps when their watcher was killed.
void sweep_tracer();

class Tracer {
public:
    // `origin` is when the step began, on the monotonic clock.
    Tracer(pid_t stepd, Seconds origin);
    Tracer(const Tracer&) = delete;
    // Takes all of the step's entries out of the maps.
    ~Tracer();

    // Moves what has happened since the last call into the record.
    void drain(Record& record);
    // The same, but all stays in the maps for a watcher, even when this ends...
    void preview(Record& record);
    // ...unless it turns out that none is needed.
    void accept_preview();
    // This living process has been sent a signal that ends a process.
    bool was_signalled(pid_t pid) const;

private:
    std::vector<swhy_event> take_events(const swhy_step& step);
    void add_death(const swhy_event& event, Record& record);
    void read_endpoints(Record& record);
    Seconds in_step(std::uint64_t nanoseconds) const;
    std::optional<Signal> convert(const swhy_signal& signal) const;
    const Fd& map(Fd& cached, const char* name);

    std::uint32_t id_;
    Seconds origin_;
    Fd steps_, events_, programs_, endpoints_;
    std::uint32_t read_[SWHY_RINGS] = {};
    std::vector<swhy_slot> awaited_, previewed_;
    std::vector<swhy_file> files_;
    std::vector<swhy_peer> peers_;
    std::uint32_t discarded_ = 0;
    bool previewing_ = false;
};

// The step's entry for this peer, made if there is room; null otherwise.
Connection* find_connection(Record& record, const std::string& address, std::uint16_t port);

} // namespace swhy::node
