#include "diagnose/programs.h"

#include "base/file.h"

#include <algorithm>

namespace swhy {

bool is_shell(std::string_view program)
{
    static const Strings shells = {"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", script_name};
    return contains(shells, program) || program.ends_with(".sh");
}

bool is_shell_session(const Record& record)
{
    const auto is_session_option = [](const std::string& word) {
        return contains(Strings{"-i", "-l", "-il", "-li", "--login", "--norc", "--noprofile"}, word);
    };
    const Strings& command = record.command;
    return !record.is_batch() && !command.empty() && is_shell(base_name(command[0])) &&
           !command[0].ends_with(".sh") && std::all_of(command.begin() + 1, command.end(), is_session_option);
}

bool is_system_tool(const Record& record, const Death& death)
{
    const auto& runtimes = record.runtime.runtimes;
    const auto is_it = [&](const RuntimeVersion& runtime) { return runtime.real_path == death.path; };
    return death.program != "srun" &&
           (death.path.empty() ||
            contains(Strings{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, dir_name(death.path))) &&
           std::none_of(runtimes.begin(), runtimes.end(), is_it);
}

bool is_mpi_daemon(std::string_view program)
{
    return program == "orted" || program == "prted" || program == "hydra_pmi_proxy";
}

bool is_cleanup_tool(std::string_view program)
{
    static const Strings tools = {"cat", "chmod", "cp",    "gzip", "ls",   "mkdir", "mv",
                                  "rm",  "rmdir", "rsync", "scp",  "tail", "tar",   "zip"};
    return contains(tools, program);
}

bool fails_harmlessly(std::string_view program)
{
    static const Strings tools = {"kill",  "ln",   "ls",   "mkdir", "pkill",  "rm",
                                  "rmdir", "stty", "test", "tput",  "unlink", "which"};
    return contains(tools, program);
}

std::string_view answer_of(std::string_view program, int code)
{
    static const Strings searchers = {"grep", "egrep", "fgrep", "zgrep", "pgrep"};
    return code != 1                               ? ""
           : contains(searchers, program)          ? "nothing matches"
           : program == "diff" || program == "cmp" ? "the files differ"
                                                   : "";
}

} // namespace swhy
