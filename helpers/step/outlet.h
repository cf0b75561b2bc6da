// Where one step's record goes, and whether it is worth a file in the store.
#pragma once

#include "node/spool.h"

namespace swhy::step {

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
    std::optional<node::Parcel> post(const Record& record, node::Parcel parcel);
    bool belongs_in_store(const Record& record) const;

    const Config& config_;
    Identity owner_;
    std::optional<node::Spool> spool_;
    std::string posted_; // This step's entry in the outbox.
    bool in_store_ = false;
};

} // namespace swhy::step
