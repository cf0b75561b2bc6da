#include "record/runtime.h"

namespace swhy {

EnumNames enum_names(Agreement)
{
    static constexpr std::string_view names[] = {"exact", "minor", "major", "any"};
    return names;
}

void describe(Fields& field, Reference& reference)
{
    field("host", reference.host)("version", reference.version)("path", reference.path);
    field("real_path", reference.real_path)("submit_host", reference.submit_host);
}

void describe(Fields& field, RuntimeVersion& runtime)
{
    field("name", runtime.name)("version", runtime.version)("path", runtime.path);
    field("real_path", runtime.real_path)("source", runtime.source)("agreement", runtime.agreement);
    field("search", runtime.search)("driver", runtime.driver)("reference", runtime.reference);
    field("unmet", runtime.unmet);
}

void describe(Fields& field, Program& program)
{
    field("path", program.path)("invoked", program.invoked)("inode", program.inode)("at", program.at);
    field("in_container", program.in_container);
}

void describe(Fields& field, Package& package)
{
    field("language", package.language)("name", package.name)("version", package.version);
    field("path", package.path);
}

void describe(Fields& field, Obstacle& obstacle)
{
    field("kind", obstacle.kind)("program", obstacle.program)("subject", obstacle.subject);
    field("absent", obstacle.absent)("headline", obstacle.headline)("detail", obstacle.detail);
    field("advice", obstacle.advice)("codes", obstacle.codes)("direct", obstacle.direct);
}

void describe(Fields& field, MpiFacts& mpi)
{
    field("library", mpi.library)("path", mpi.path)("program", mpi.program);
    field("launched_with", mpi.launched_with)("usable", mpi.usable);
}

void describe(Fields& field, RuntimeFacts& runtime)
{
    field("programs", runtime.programs)("libraries", runtime.libraries)("runtimes", runtime.runtimes);
    field("packages", runtime.packages)("obstacles", runtime.obstacles)("mpi", runtime.mpi);
    field("mpi_type", runtime.mpi_type)("glibc", runtime.glibc)("lacking_cpu_features",
                                                                runtime.lacking_cpu_features);
    field("unchecked", runtime.unchecked)("container", runtime.container);
    field("wants_inspection", runtime.wants_inspection);
}

} // namespace swhy
