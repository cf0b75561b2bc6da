#include "runtime/mpi.h"

#include "base/file.h"
#include "base/format.h"
#include "runtime/loader.h"
#include "runtime/probe.h"
#include "runtime/version.h"

#include <algorithm>

namespace swhy::runtime {
namespace {

bool any_begins(const Strings& paths, std::string_view start)
{
    return std::any_of(paths.begin(), paths.end(),
                       [&](const std::string& path) { return base_name(path).starts_with(start); });
}

// Which of `texts` the file holds. In blocks, since MPICH's library has tens of megabytes.
Strings texts_in(const std::string& path, const Strings& texts)
{
    constexpr std::size_t overlap = 32;
    Strings found;
    const auto fd = open_regular(path);
    std::string window;
    for (Bytes read = 0; fd && read < 256 * mebibyte; read += mebibyte) {
        const std::string block = read_some(fd->get(), mebibyte).value_or("");
        if (block.empty())
            break;
        window = window.substr(window.size() - std::min(window.size(), overlap)) + block;
        for (const std::string& text : texts)
            if (contains(window, text))
                found.push_back(text);
    }
    return found;
}

Strings open_mpi_types(const RuntimeVersion& mpi)
{
    if (compare_versions(mpi.version, "5") >= 0)
        return {"pmix"};
    Strings components = find_files(dir_name(mpi.real_path), "openmpi/mca_pmix_*.so");
    if (components.empty())
        components = find_files(dir_name(mpi.real_path), "openmpi/lib/openmpi*/mca_pmix_*.so");
    Strings types;
    if (any_begins(components, "mca_pmix_ext") || any_begins(components, "mca_pmix_pmix"))
        types.emplace_back("pmix");
    if (any_begins(components, "mca_pmix_s2") || any_begins(components, "mca_pmix_s1"))
        types.emplace_back("pmi2");
    // Slurm's PMI-1 library talks to srun with no plugin.
    if (any_begins(components, "mca_pmix_s1"))
        types.emplace_back("none");
    return types;
}

Strings mpich_types(const RuntimeVersion& mpi, const Environment& environment)
{
    const Strings linked = trace_linkage(mpi.real_path, environment, "").libraries;
    const Strings texts = texts_in(mpi.real_path, {"PMI_FD", "I_MPI_PMI"});
    // Intel MPI chooses its PMI library as it starts, and libpmi may be Slurm's, Cray's or Flux's.
    if (contains(texts, "I_MPI_PMI") || any_begins(linked, "libpmi.so"))
        return {};
    Strings types;
    // Slurm's pmi2 plugin also speaks the first PMI, which MPICH has built in.
    if (contains(texts, "PMI_FD") || any_begins(linked, "libpmi2.so"))
        types.emplace_back("pmi2");
    if (any_begins(linked, "libpmix.so"))
        types.emplace_back("pmix");
    return types;
}

} // namespace

bool is_mpi(const RuntimeVersion& runtime)
{
    return (runtime.name == "openmpi" || runtime.name == "mpich") && contains(runtime.real_path, ".so");
}

bool links_mpi(const Strings& needed)
{
    return any_begins(needed, "libmpi");
}

bool is_mpi_launcher(std::string_view path)
{
    const std::string_view name = base_name(path);
    for (const std::string_view start : {"mpirun", "mpiexec", "orte", "prte", "hydra_"})
        if (name.starts_with(start))
            return true;
    return false;
}

MpiFacts examine_mpi(const RuntimeVersion& mpi, const Environment& environment)
{
    const bool open = mpi.name == "openmpi";
    return {.library = format("{} {}", open ? "Open MPI" : "MPICH", mpi.version),
            .path = mpi.path,
            .usable = open ? open_mpi_types(mpi) : mpich_types(mpi, environment)};
}

} // namespace swhy::runtime
