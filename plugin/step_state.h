// What slurmstepd knows of its step. Each task has a copy from its fork until its exec.
#pragma once

#include "net/pin.h"
#include "plugin/shared_value.h"
#include "plugin/watcher_link.h"

namespace swhy::plugin {

enum class Permission { undecided, granted, refused };
// Whether the user's own files and command stand against a variable that was set.
enum class Objection { unknown, being_sought, none, some };

// In a page that slurmstepd shares with its tasks.
struct Shared {
    SharedValue<Permission> permission;
    SharedValue<Objection> objection;
    std::atomic<int> milliseconds_used{0};
};

struct Step {
    Config config;
    Mode mode = Mode::on;
    Seconds origin = 0;
    Record record;
    net::PinResult pinned;
    EnvironmentChange for_tasks;
    EnvironmentChange after_forks; // Undoes that change, where slurmstepd has made it for tasks to inherit.
    RuntimeCheck runtime_check = RuntimeCheck::warn;
    std::string requirements;
    Shared* shared = nullptr;
    WatcherLink watcher;
    std::vector<Task> tasks;
    std::size_t tasks_ended = 0;
    bool wait_at_exit = false;
};

// Null where swhy has nothing to do with the step.
inline Step* step = nullptr;

} // namespace swhy::plugin
