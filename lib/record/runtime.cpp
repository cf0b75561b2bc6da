#include "record/runtime.h"

namespace swhy {

void describe(Fields& field, RuntimeVersion& runtime)
{
    field("name", runtime.name)("version", runtime.version)("path", runtime.path);
    field("real_path", runtime.real_path);
}

void describe(Fields& field, Program& program)
{
    field("path", program.path)("invoked", program.invoked)("inode", program.inode)("at", program.at);
    field("in_container", program.in_container);
}

void describe(Fields& field, RuntimeFacts& runtime)
{
    field("programs", runtime.programs)("libraries", runtime.libraries)("runtimes", runtime.runtimes);
}

} // namespace swhy
