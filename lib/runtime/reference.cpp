#include "runtime/reference.h"

#include "runtime/packages.h"

namespace swhy::runtime {
namespace {

// The paths by which this node reaches what the user meant by `theirs`.
Strings paths_here(const RuntimeVersion& theirs, const Environment& environment)
{
    Strings paths = {theirs.path};
    const std::string search_path = lookup(environment, "PATH");
    if (theirs.search == fingerprint(search_path))
        paths.push_back(absolute(find_program(base_name(theirs.path), search_path), ""));
    return paths;
}

Reference reference_to(const RuntimeVersion& theirs, const std::string& host, bool submit_host)
{
    return {host, theirs.version, theirs.path, theirs.real_path, submit_host};
}

} // namespace

std::vector<RuntimeVersion> runtimes_of(const Start& start, Probe& probe)
{
    std::vector<RuntimeVersion> found;
    if (start.obstacle)
        return found;
    for (const std::string& file : start.files)
        if (auto runtime = probe.program(file)) {
            if (runtime->name == "python" && file != start.files.front())
                if (auto package = console_script(start.files.front()))
                    found.push_back(std::move(*package));
            found.push_back(std::move(*runtime));
            break;
        }
    return found;
}

std::optional<Reference> find_reference(const RuntimeVersion& used, Seen seen, const Record& record,
                                        const Runtimes& runtimes, const Environment& environment)
{
    Probe probe(runtimes, environment);
    const auto is_meant = [&](const RuntimeVersion& theirs) {
        if (theirs.name != used.name || theirs.version.empty())
            return false;
        for (const std::string& path : paths_here(theirs, environment)) {
            if (path == used.path)
                return true;
            // bin/Rscript and bin/exec/R are one installation, and so are mpirun and its libmpi.
            if ((seen == Seen::as_file || theirs.driver) && !used.source.empty())
                if (const auto here = probe.program(path); here && here->source == used.source)
                    return true;
        }
        return false;
    };
    if (record.submission)
        for (const RuntimeVersion& theirs : record.submission->runtimes)
            if (is_meant(theirs))
                return reference_to(theirs, record.submission->host, true);
    if (record.launch)
        for (const RuntimeVersion& theirs : record.launch->runtimes)
            if (seen == Seen::as_command ? theirs.name == used.name && !theirs.version.empty()
                                         : is_meant(theirs))
                return reference_to(theirs, record.launch->host,
                                    !record.submission || record.submission->host == record.launch->host);
    return std::nullopt;
}

} // namespace swhy::runtime
