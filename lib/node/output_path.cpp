#include "node/output_path.h"

#include "base/format.h"
#include "slurm/file_pattern.h"

namespace swhy::node {

std::string output_path(std::string_view pattern, const Record& record, std::uint32_t task)
{
    if (pattern.empty() || pattern == "all" || parse_integer<int>(pattern))
        return {};
    if (pattern == "none")
        return "/dev/null";
    const std::string path =
        slurm::fill_in_pattern(pattern, {record.key, record.node_index, task,
                                         lookup(record.variables, "SLURM_JOB_USER"), record.job_name});
    return path.starts_with('/') ? path : format("{}/{}", record.work_dir, path);
}

} // namespace swhy::node
