#include "diagnose/verdict.h"

namespace swhy {

const Finding* Verdict::masked_failure() const
{
    if (cause.kind == Kind::none && state == "COMPLETED")
        for (const Finding& warning : warnings)
            if (warning.passed_over)
                return &warning;
    return nullptr;
}

bool is_shared_status(const Finding& cause)
{
    return name_of(cause.kind).starts_with("task.") && !cause.node;
}

int depth_of(const Finding& cause)
{
    const std::string_view kind = name_of(cause.kind);
    if (cause.kind == Kind::none || cause.kind == Kind::unknown)
        return cause.kind == Kind::none ? 0 : 1;
    if (is_shared_status(cause))
        return cause.kind == Kind::task_exit ? 2 : 3;
    if (cause.kind == Kind::cancel_script_ended)
        return 4;
    if (kind.starts_with("task.") && cause.step == "batch")
        return 5;
    if (kind.starts_with("cancel.") || kind.starts_with("timeout."))
        return 6;
    return cause.kind == Kind::task_exit ? 7 : cause.kind == Kind::task_killed ? 8 : 9;
}

EnumNames enum_names(Confidence)
{
    static constexpr std::string_view names[] = {"unknown", "likely", "confirmed"};
    return names;
}

void describe(Fields& field, Finding& finding)
{
    field("kind", finding.kind)("confidence", finding.confidence)("summary", finding.summary);
    field("step", finding.step)("node", finding.node)("task", finding.task)("process", finding.process);
    field("evidence", finding.evidence)("advice", finding.advice);
}

void describe(Fields& field, StepOutcome& step)
{
    field("step", step.step)("program", step.program)("nodes", step.nodes)("outcome", step.outcome);
    field("start", step.start)("elapsed", step.elapsed);
}

void describe(Fields& field, Verdict& verdict)
{
    field("job", verdict.job)("name", verdict.name)("state", verdict.state)("slurm_says", verdict.slurm_says);
    field("cause", verdict.cause)("consequences", verdict.consequences)("warnings", verdict.warnings);
    field("steps", verdict.steps)("missing", verdict.missing);
}

} // namespace swhy
