// Child processes, always under a deadline. Safe to call from a threaded process.
#pragma once

#include "base/environment.h"
#include "base/file.h"

#include <functional>

namespace swhy {

struct Identity {
    uid_t uid = 0;
    gid_t gid = 0;
    std::vector<gid_t> groups;
};

// Drops the groups and the real, effective and saved ids of the calling process, for good.
Status become(const Identity& user);

struct Command {
    Strings arguments; // The first is found on PATH unless it has a slash.
    Seconds timeout = 5;
    std::optional<Environment> environment; // Default: the caller's.
    std::optional<Identity> user;           // Default: the caller.
    std::string input;
    std::size_t output_limit = 4 * mebibyte;         // For each stream; the rest is dropped.
    int error_fd = -1;                               // If given, standard error goes there.
    int input_fd = -1;                               // If given, becomes standard input in place of `input`.
    std::function<void(std::string_view)> on_output; // If given, gets standard output as it comes.
};

struct Output {
    int status = 0; // As from wait().
    std::string out;
    std::string err;
    bool succeeded() const { return status == 0; }
};

// Runs it in a process group of its own, with no other descriptor of the caller. Past the timeout
// the group is killed and the error's code is ETIMEDOUT.
Result<Output> run(const Command& command);

struct Detached {
    Strings arguments; // The first is a path.
    Environment environment;
    std::string input;
    int channel = -1; // Becomes its descriptor 3.
    // Runs in its short-lived parent, whose state it inherits. That shares the caller's memory, so this
    // must not allocate.
    std::function<bool()> prepare;
};

// Starts a program that is no child of the caller.
Status start_detached(const Detached& command);

// Its wait() status. Past the deadline the child is killed, and left behind if it cannot die.
std::optional<int> wait_or_kill(pid_t child, const Deadline& deadline);

// Closes every descriptor from `first` on.
void close_from(int first);

} // namespace swhy
