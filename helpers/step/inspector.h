// Runs swhy-inspect as the job's user. Root never opens a file that the job names.
#pragma once

#include "base/process.h"
#include "helpers/inspect/request.h"

namespace swhy::step {

class Inspector {
public:
    Inspector(Identity user, const std::string& config_file);

    // Completes the record from the user's files, and returns the warnings that this added.
    std::vector<Notice> inspect(Record& record);
    void add_backtrace(Record& record);

    // Writes to the batch script's standard error the warnings that it has not had, and at its end the cause.
    void speak(const Record& record, bool read_store, const Fd& stream);

private:
    std::optional<Record> call(const char* action, const Record& record, Seconds timeout, int stream = -1);

    Identity user_;
    Environment environment_;
    swhy::inspect::Told told_;
    std::optional<Error> failure_; // After one hang, further calls would only pile up behind it.
};

} // namespace swhy::step
