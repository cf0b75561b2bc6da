// Readers of /proc/PID. None opens or examines a file that the process has named.
#pragma once

#include "record/activity.h"

#include <sys/types.h>

namespace swhy::node {

struct ProcessStat {
    std::string name;
    char state = '?';
    pid_t parent = 0;
    Seconds cpu = 0;          // Its own.
    Seconds children_cpu = 0; // Of the children that it has reaped.
    Bytes address_space = 0;
    Bytes resident = 0;
    bool exiting = false;     // It may still be "R" for long, while the kernel frees its memory.
    bool only_forked = false; // It has started no program of its own.
};

struct Waiting {
    Wait wait = Wait::unknown;
    std::string target;
    std::uint64_t socket = 0; // The inode, if it waits on a socket.
    bool resumed = false; // It went back to its wait after a stop, and the kernel no longer says to which.
};

struct Descriptors {
    std::uint32_t count = 0;
    std::vector<std::uint64_t> sockets; // Their inodes.
};

class Process {
public:
    explicit Process(pid_t pid, std::string_view root = "/proc");

    std::optional<ProcessStat> stat() const;
    // Bytes read and written, with those of the children that it has reaped.
    Bytes io() const;
    Waiting waiting(char state) const;
    Descriptors descriptors() const;
    std::vector<pid_t> children() const;
    std::string program() const;
    bool has_other_root() const;
    // Files that are mapped executable.
    Strings libraries() const;

private:
    Waiting on_descriptor(std::string_view hex_number) const;

    std::string folder_;
};

} // namespace swhy::node
