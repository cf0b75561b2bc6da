// Messages from the plugin in slurmstepd to its watcher, swhy-step, as JSON over a socket pair.
#pragma once

#include "base/file.h"
#include "record/record.h"

namespace swhy::node {

// What the first task on the node sees just before its exec. A batch step's comes with its standard error.
struct FirstTask {
    std::string node;
    std::uint32_t restart = 0;
    std::string work_dir;
    std::string output;
    std::string error_output;
    std::optional<RuntimeFacts> runtime;
    std::vector<Notice> warnings;
    std::optional<Notice> refusal;
};

struct Message {
    std::vector<Task> tasks; // All of them, once forked; comes with `cgroups`.
    std::string cgroups;     // A task's /proc/PID/cgroup.
    std::optional<FirstTask> first_task;
    std::optional<Task> ended; // After the last of these, the plugin waits for a Reply.
    std::optional<bool> exit;  // slurmstepd's last word.
};

enum class Reply : char {
    done = 'd',
    wait_at_exit = 'w', // There is something to tell the user; `done` follows once it is told.
};

class Channel {
public:
    Channel() = default;
    explicit Channel(Fd socket) : socket_(std::move(socket)) {}
    // The plugin's end and the watcher's.
    static Result<std::pair<Channel, Channel>> make_pair();

    explicit operator bool() const { return static_cast<bool>(socket_); }
    int descriptor() const { return socket_.get(); }

    // Never blocks.
    bool send(const Message& message, int attached = -1) const;
    void reply(Reply reply) const;
    std::optional<Reply> await_reply(const Deadline& deadline) const;

    // Nothing if no message waits; a damaged one reads as empty. When the other end has gone, the channel
    // closes itself. Without `attached`, a descriptor that comes along is dropped.
    std::optional<Message> receive(Fd* attached = nullptr);

private:
    Fd socket_;
};

} // namespace swhy::node
