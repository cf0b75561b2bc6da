#include "node/controller.h"

#include "base/format.h"
#include "record/names.h"
#include "slurm/jobs.h"

#include <cmath>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace swhy::node {

void read_job_description(std::string_view text, Seconds now, Record& record)
{
    const slurm::Jobs jobs = slurm::parse_controller(text);
    if (jobs.empty())
        return;
    const SlurmJob& job = jobs.front().facts;
    record.controller = ControllerView{.at = now,
                                       .state = job.state,
                                       .reason = job.reason,
                                       .failed_node = job.failed_node,
                                       .restarts = job.restarts,
                                       .time_limit = job.time_limit,
                                       .preempted = job.preempted};
    if (record.phase == Phase::unstarted && record.is_batch()) {
        record.work_dir = job.work_dir;
        record.input = job.input;
        record.output = job.output;
        record.error_output = job.error_output;
    }
}

bool take_turn(const std::string& ledger, const RecordKey& key, UnixMillis now)
{
    constexpr UnixMillis window = 10'000;
    constexpr std::size_t most = 16;
    const auto file = open_file(ledger, O_RDWR | O_CREAT);
    if (!file || flock(file->get(), LOCK_EX) != 0)
        return !key.array_job;
    const std::string array = key.array_job ? std::to_string(*key.array_job) : "-";
    const std::string text = read_some(file->get(), 4 * kibibyte).value_or("");
    Strings recent;
    for (const std::string_view line : split(text, '\n')) {
        const auto parts = words(line);
        if (parts.size() != 2 || std::abs(now - parse_integer<UnixMillis>(parts[0]).value_or(0)) > window)
            continue;
        if (key.array_job && parts[1] == array)
            return false;
        recent.emplace_back(line);
    }
    if (recent.size() >= most)
        return false;
    recent.push_back(format("{} {}\n", now, array));
    if (ftruncate(file->get(), 0) == 0 && lseek(file->get(), 0, SEEK_SET) == 0)
        static_cast<void>(write_all(file->get(), join(recent, "\n")));
    return true;
}

Result<Output> Controller::call(const char* name, const Strings& arguments, Seconds timeout) const
{
    Command command{.arguments = {format("{}/{}", commands_, name)}, .timeout = timeout, .user = user_};
    if (!exists(command.arguments.front()))
        command.arguments.front() = name;
    command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
    command.output_limit = 256 * kibibyte;
    return run(command);
}

void Controller::ask(const std::optional<Spool>& spool, Seconds now, Record& record) const
{
    if (spool ? !take_turn(spool->path("questions"), record.key, wall_now())
              : record.key.array_job.has_value())
        return;
    const auto answer = call("scontrol", {"--local", "show", "job", job_label(record.key)}, 0.7);
    if (answer)
        read_job_description(answer->out, now, record);
    if (!record.controller)
        record.missing.push_back("slurmctld's reason for ending the step: " +
                                 (answer ? clip(trim(answer->err), 200) : answer.error().message));
}

void Controller::kill_step(const RecordKey& key) const
{
    const std::string target =
        key.step == "batch" ? job_label(key) : format("{}.{}", job_label(key), key.step);
    static_cast<void>(call("scancel", {"--quiet", "--signal=KILL", target}, 5));
}

} // namespace swhy::node
