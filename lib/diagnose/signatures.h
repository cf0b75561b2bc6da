// Lines in a job's output that point at a kind of failure: the table etc/signatures.toml.
#pragma once

#include "config/config.h"
#include "diagnose/evidence.h"

namespace swhy {

struct Signature {
    Kind kind = Kind::unknown;
    Strings any;         // A line matches if it has one of these, in any case...
    Strings all;         // ...and all of these...
    Strings none;        // ...and none of these.
    std::string runtime; // It counts only where this runtime is at issue.
    std::string advice;  // Put before the rule's own.
};

struct LogMatch {
    const Signature* signature = nullptr;
    const LogTail* log = nullptr;
    std::size_t index = 0;

    const std::string& line() const { return log->lines[index]; }
    bool follows(const LogMatch& other) const { return log == other.log && index > other.index; }
    std::string excerpt() const;
    // A sentence of evidence that quotes the line.
    std::string quote() const;
    bool is_quoted_in(const Strings& evidence) const;
};

using Signatures = Table<Signature>;

Signatures load_signatures(const Config& config);
// In the order of the logs and their lines.
std::vector<LogMatch> match_signatures(const Signatures& signatures, const std::vector<LogTail>& logs);

void describe(Fields& field, Signature& signature);

} // namespace swhy
