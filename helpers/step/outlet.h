// Where one step's record goes, and whether it is worth a file in the store.
#pragma once

#include "node/spool.h"

namespace swhy::step {

// A job's many healthy steps, and a wide step's many healthy nodes, are not.
bool is_worth_a_file(const Config& config, const Record& record);
node::Parcel parcel_for_store(const Config& config, const Identity& owner, const Record& record);
// Says in syslog why there is none.
std::optional<node::Spool> open_spool(const Config& config);

class Outlet {
public:
    Outlet(const Config& config, Identity owner);

    const std::optional<node::Spool>& spool() const { return spool_; }

    // Keeps the running step's state on this node.
    void save(const Record& record) const;
    // Publishes in the background, and waits for that up to `patience`. Returns whether it is done.
    bool publish(const Record& record, Seconds patience);
    // For when nobody waits: publishes in this process, however long that takes.
    void publish_last(const Record& record);

private:
    std::vector<node::Parcel> post(const Record& record, const node::Parcel& parcel);
    void send_to_journal(const Record& record, const node::Parcel& parcel) const;

    const Config& config_;
    Identity owner_;
    std::optional<node::Spool> spool_;
    std::string posted_; // This step's entry in the outbox.
    bool in_store_ = false;
};

} // namespace swhy::step
