// Root's folder on a node's own disk: records of running steps, and those that wait to be published.
#pragma once

#include "base/process.h"
#include "config/config.h"
#include "record/record.h"

namespace swhy::node {

// A record with what root needs to publish it, so that root never has to read the record itself.
struct Parcel {
    Identity owner;
    RecordKey key;
    bool healthy = false;
    bool capped = false; // Publish it only while its step has few records.
    std::string record;
};

// A parcel in the outbox, as its file's name describes it.
struct Entry {
    std::string name;
    uid_t owner = 0;
    Bytes size = 0;
    bool healthy = false;
};

class Spool {
public:
    // Makes its folders, and refuses those that are not root's alone.
    static Result<Spool> open(const Config& config);

    // The latest state of the calling process's step, which recover() finds if that process dies.
    Status keep_running(const Parcel& parcel) const;
    void drop_running() const;
    // Moves the records of steps whose watcher is gone to the outbox, as lost. Returns how many.
    std::size_t recover(bool after_restart) const;

    // Returns the entry's name. Past the owner's cap, their oldest healthy records make room.
    Result<std::string> post(const Parcel& parcel) const;
    std::vector<Entry> outbox() const; // Newest first.
    bool holds(const std::string& name) const;
    Result<Parcel> read(const std::string& name) const;
    void remove(const std::string& name) const;

    std::string path(std::string_view name) const;

private:
    Spool(std::string folder, Bytes cap) : folder_(std::move(folder)), cap_(cap) {}
    Status make_room(uid_t owner, Bytes size) const;

    std::string folder_;
    Bytes cap_;
};

Parcel make_parcel(const Identity& owner, const Record& record);

} // namespace swhy::node

namespace swhy {
void describe(Fields& field, Identity& identity);
}
