// One archive for a support ticket.
#include "query/answers.h"

#include "base/format.h"
#include "base/json.h"
#include "config/built_in.h"
#include "query/archive.h"
#include "query/secrets.h"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <unistd.h>

namespace swhy::query {
namespace {

constexpr std::size_t most_parts = 20;
constexpr std::size_t most_records = 200; // Of each part.
constexpr std::size_t most_log_lines = 500;

Value to_json_object(const SlurmJob& job)
{
    Value view;
    view.set("name", job.name).set("state", job.state).set("reason", job.reason).set("nodes", job.nodes);
    view.set("exit_code", job.exit_code).set("signal", job.signal).set("restarts", job.restarts);
    view.set("elapsed", encode(job.elapsed)).set("time_limit", encode(job.time_limit));
    view.set("cancelled_by", job.cancelled_by_name).set("work_dir", job.work_dir).set("output", job.output);
    Value& steps = view.add("steps", Value::array());
    for (const SlurmStep& step : job.steps)
        steps.push(Value()
                       .set("step", step.step)
                       .set("name", step.name)
                       .set("state", step.state)
                       .set("nodes", step.nodes)
                       .set("exit_code", step.exit_code)
                       .set("signal", step.signal));
    return view;
}

class Packer {
public:
    void add_json(std::string name, std::string about, const Value& value)
    {
        files.push_back({std::move(name), std::move(about), to_json(redactor.clean_json(value)) + "\n"});
    }

    void add_part(Attempts& attempts)
    {
        const Evidence& latest = attempts.latest;
        std::vector<const Record*> records;
        for (const Record& record : latest.records)
            records.push_back(&record);
        for (const Evidence& earlier : attempts.earlier)
            for (const Record& record : earlier.records)
                records.push_back(&record);
        std::stable_partition(records.begin(), records.end(), [](const Record* record) {
            return record->is_batch() || has_own_evidence(*record);
        });
        const std::size_t all = records.size();
        records.resize(std::min(all, most_records));
        std::string lines;
        for (const Record* record : records)
            lines += to_json(redactor.clean_json(encode(*record))) + "\n";
        if (all > 0)
            files.push_back({latest.job + "/records.jsonl",
                             format("{}{}: commands, paths, limits and allow-listed variables",
                                    all > records.size() ? format("{} of ", records.size()) : "",
                                    format_count(all, "record")),
                             std::move(lines)});
        if (latest.slurm)
            add_json(latest.job + "/slurm.json", "what Slurm says of the job", to_json_object(*latest.slurm));
    }

    void add_logs(const Evidence& evidence)
    {
        for (const LogTail& log : evidence.logs) {
            Strings lines = redactor.clean_all(log.lines);
            lines.erase(lines.begin(), lines.end() - std::min(lines.size(), most_log_lines));
            std::string text;
            for (const std::string& line : lines)
                text += printable(line) + "\n";
            files.push_back({format("{}/log-{}.txt", evidence.job, &log - evidence.logs.data() + 1),
                             format("the last {} of {}", format_count(lines.size(), "line"), log.path),
                             std::move(text)});
        }
    }

    Redactor redactor{current_environment()};
    std::vector<File> files;
};

Status save(const std::string& path, const std::string& folder, const std::vector<File>& files)
{
    auto file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
    if (!file)
        return file.error().code == EEXIST ? Error{path + " exists already; remove it, or name another file"}
                                           : file.error();
    Status written = write_archive(file->get(), folder, files);
    if (written && close(file->release()) != 0)
        written = system_error("cannot write");
    if (written)
        return written;
    unlink(path.c_str());
    return Error{format("{}: {}", path, written.error().message)};
}

} // namespace

Result<Value> bundle(Session& session, const std::string& what, const std::optional<std::string>& path,
                     bool with_logs)
{
    auto job = find_job(session, what);
    if (!job)
        return job.error();
    Explainer explainer(session);
    explainer.reads_logs = with_logs; // The answer quotes them.
    const std::vector<Outcome> outcomes = explainer.explain_alone(*job);
    auto answer = explain_job(*job, outcomes);
    if (!answer)
        return answer;
    Packer packer;
    packer.add_json("answer.json", "the diagnosis, as from swhy --json", answer->set("schema", 1));

    // An example of each outcome, then further failures.
    Strings chosen;
    for (const Value& group : (*answer)["groups"].items())
        chosen.push_back(group["example"].text());
    for (const Outcome& outcome : outcomes)
        if ((outcome.failed() || outcome.verdict.masked_failure() || !job->is_array() || job->is_single()) &&
            chosen.size() < most_parts && !contains(chosen, outcome.verdict.job))
            chosen.push_back(outcome.verdict.job);
    chosen.resize(std::min(chosen.size(), most_parts));
    for (const Part& part : job->parts) {
        auto attempts = contains(chosen, job->name_of(part)) ? job->load(part) : std::nullopt;
        if (!attempts)
            continue;
        packer.add_part(*attempts);
        if (with_logs) {
            explainer.add_logs(attempts->latest);
            packer.add_logs(attempts->latest);
        }
    }

    std::string index =
        format("Job {}, packed by swhy {} on {}.\n\n", job->target.text(), built_in::version, host_name());
    for (const File& file : packer.files)
        index += format("{}: {}\n", file.name, printable(file.about));
    packer.files.insert(packer.files.begin(), {"README.txt", "this list", index});
    Value files = Value::array();
    for (const File& file : packer.files)
        files.push(Value().set("name", file.name).set("about", file.about).set("bytes", file.content.size()));

    const std::string folder =
        "swhy-" + (job->is_single() ? job->name_of(job->parts[0]) : std::to_string(job->target.id));
    const std::string file = path && path->empty() ? folder + ".tar.gz" : path.value_or("");
    if (path)
        if (auto saved = save(file, folder, packer.files); !saved)
            return saved.error();
    return Value()
        .set("job", job->target.text())
        .set("archive", path ? Value(file) : Value())
        .set("files", std::move(files))
        .set("secrets_removed", packer.redactor.removed);
}

} // namespace swhy::query
