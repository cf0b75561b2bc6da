// The questions of the C API, each answered as JSON. docs/swhy.schema.json describes them.
#pragma once

#include "query/outcome.h"

namespace swhy::query {

// A job, a file, or with nothing the latest job.
Result<Value> explain(Session& session, std::optional<std::string> what);
Result<Value> explain_name(Session& session, const std::string& name);
Result<Value> list(Session& session);
Result<Value> show(Session& session, const std::optional<std::string>& job);
Result<Value> bundle(Session& session, const std::string& job, const std::optional<std::string>& path,
                     bool with_logs);
Result<Value> nodes(Session& session);
Value doctor(Session& session);
Result<Value> prune(Session& session, bool dry_run);

// What explain() answers, for a job in hand.
Result<Value> explain_job(Job& job, const std::vector<Outcome>& outcomes);
// A job as people paste it, or the name of its output; with nothing, the latest.
Result<Job> find_job(Session& session, const std::optional<std::string>& what);

} // namespace swhy::query
