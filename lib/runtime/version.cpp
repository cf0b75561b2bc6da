#include "runtime/version.h"

#include "base/format.h"

namespace swhy::runtime {

std::string_view leading_version(std::string_view text)
{
    text = text.substr(0, std::min(text.find_first_not_of("0123456789."), text.find("..")));
    if (text.ends_with('.'))
        text.remove_suffix(1);
    return text.starts_with('.') ? std::string_view() : text;
}

int compare_versions(std::string_view left, std::string_view right)
{
    const auto lefts = split(leading_version(left), '.');
    const auto rights = split(leading_version(right), '.');
    for (std::size_t index = 0; index < std::min(lefts.size(), rights.size()); ++index) {
        const std::uint64_t one = parse_integer<std::uint64_t>(lefts[index]).value_or(UINT64_MAX);
        const std::uint64_t other = parse_integer<std::uint64_t>(rights[index]).value_or(UINT64_MAX);
        if (one != other)
            return one < other ? -1 : 1;
    }
    return 0;
}

std::string significant(std::string_view version, Agreement agreement)
{
    if (agreement == Agreement::any)
        return {};
    if (agreement == Agreement::exact)
        return std::string(version);
    std::size_t end = version.find('.');
    if (agreement == Agreement::minor && end != std::string_view::npos)
        end = version.find('.', end + 1);
    return std::string(version.substr(0, end));
}

bool agree(std::string_view left, std::string_view right, Agreement agreement)
{
    const std::string one = significant(left, agreement);
    const std::string other = significant(right, agreement);
    // A host without the headers may know only the first parts of its version.
    return one.empty() || other.empty() || one == other || one.starts_with(other + ".") ||
           other.starts_with(one + ".");
}

bool differs_from_reference(const RuntimeVersion& runtime)
{
    return runtime.reference && !agree(runtime.version, runtime.reference->version, runtime.agreement);
}

std::string show_path(const std::string& path, const std::string& real_path)
{
    // python3 -> python3.11 beside it says nothing that the version does not.
    return real_path.empty() || dir_name(real_path) == dir_name(path) ? path
                                                                      : format("{} -> {}", path, real_path);
}

std::string show_reference(const Reference& reference)
{
    return format("{} on {}, where {} ({})", reference.version, reference.host,
                  reference.submit_host ? "you submitted" : "srun ran",
                  show_path(reference.path, reference.real_path));
}

std::optional<Notice> notice_for(const RuntimeVersion& runtime)
{
    if (!runtime.unmet.empty())
        return Notice{Kind::runtime_mismatch, printable(runtime.unmet),
                      printable(format("Use an older {}, or other nodes.", runtime.name))};
    if (!runtime.reference || !differs_from_reference(runtime))
        return std::nullopt;
    return Notice{
        Kind::runtime_mismatch,
        printable(format("{} is {} here ({}) but {}.", runtime.name, runtime.version,
                         show_path(runtime.path, runtime.real_path), show_reference(*runtime.reference))),
        "Use one installation that all hosts share."};
}

bool is_mislaunched(const MpiFacts& mpi)
{
    // pmix_v4 is pmix.
    const std::string type = mpi.launched_with.starts_with("pmix") ? "pmix" : mpi.launched_with;
    return !mpi.usable.empty() && (type == "none" || type == "pmi2" || type == "pmix") &&
           !contains(mpi.usable, type);
}

Notice notice_for(const MpiFacts& mpi)
{
    return {Kind::runtime_mpi,
            printable(format("{} uses {}, which cannot use --mpi={}: it will abort, or every task will run "
                             "alone as rank 0.",
                             base_name(mpi.program), mpi.library, mpi.launched_with)),
            mpi.usable.empty() ? "" : format("Use srun --mpi={}.", mpi.usable.front())};
}

} // namespace swhy::runtime
