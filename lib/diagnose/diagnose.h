#pragma once

#include "diagnose/evidence.h"
#include "diagnose/signatures.h"
#include "diagnose/verdict.h"

namespace swhy {

// Reads nothing and runs nothing; the order of the records does not matter.
Verdict diagnose(const Evidence& evidence, const Signatures& signatures);

} // namespace swhy
