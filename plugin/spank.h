// SPANK's C interface, in C++ terms.
#pragma once

#include "base/environment.h"

#include <cstdint>
#include <sys/types.h>

extern "C" {
#include <slurm/spank.h>
}

namespace swhy::plugin {

class Spank {
public:
    Spank(spank_t handle, int count, char** arguments)
        : handle_(handle), arguments_(arguments, arguments + count)
    {
    }

    spank_t handle() const { return handle_; }
    // From conf=FILE in plugstack.conf; empty for the system's file.
    std::string config_file() const;
    Strings unknown_arguments() const;

    // The type must be the one that spank.h gives for the item. Zero where Slurm has no value.
    template <class T>
    T item(spank_item_t which) const
    {
        T value{};
        return spank_get_item(handle_, which, &value) == ESPANK_SUCCESS ? value : T{};
    }
    Strings command() const;
    // "batch", "extern", "interactive" or a number.
    std::string step() const;

    // The job's variables, on a node.
    Environment environment() const;
    void change_environment(const EnvironmentChange& change) const;

private:
    bool has_variable(const std::string& name, std::string_view value) const;

    spank_t handle_;
    Strings arguments_;
};

// A step that `srun --jobid` starts has no variable for it.
std::string cluster_name(const Environment& environment);

// With SlurmdParameters=contain_spank, the hooks for a task's fork and end each run in a process of their
// own, and a thread that they start ends with it.
bool task_hooks_may_be_contained();

// "swhy: MESSAGE" on this process's standard error, without Slurm's own prefix.
void say(const std::string& message);

} // namespace swhy::plugin
