// Where the plugin leaves the records of brief steps, while a node has a courier to publish them.
#pragma once

#include "base/clock.h"
#include "base/file.h"

namespace swhy::node {

// Never blocks. Fails where no courier listens, or it has no room.
bool send_to_courier(std::string_view text, const std::string& folder = "/run");

class Mailbox {
public:
    // Nothing if another process has it.
    static std::optional<Mailbox> open(const std::string& folder = "/run");

    // Whether a message has come by the deadline.
    bool await(const Deadline& deadline) const;
    // Empty if none has.
    std::string take() const;
    // Refuses further messages, and lets another process open it. Those that have come can still be taken.
    void close();

private:
    Mailbox(std::string path, Fd lock, Fd socket);

    std::string path_;
    Fd lock_;
    Fd socket_;
};

} // namespace swhy::node
