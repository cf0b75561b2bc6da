// Runs swhy-inspect as the job's user. Root never opens a file that the job names.
#pragma once

#include "base/process.h"
#include "record/record.h"

namespace swhy::step {

class Inspector {
public:
    Inspector(Identity user, const std::string& config_file);

    // Completes the record from the user's files, and returns the warnings that this added.
    std::vector<Notice> inspect(Record& record);
    void add_backtrace(Record& record);

    // These write to the batch script's standard error.
    void print_notices(const Record& record, std::vector<Notice> notices, const Fd& stream);
    void print_epilogue(const Record& record, bool store_answers, const Fd& stream);

private:
    std::optional<Record> call(const char* action, const Record& record, Seconds timeout, int stream = -1);

    Identity user_;
    Environment environment_;
    std::optional<Error> failure_; // After one hang, further calls would only pile up behind it.
};

} // namespace swhy::step
