// What a run tells people. Each text ends in a newline.

#ifndef FUSION_TOOLS_FUSION_RUN_SUMMARY_H
#define FUSION_TOOLS_FUSION_RUN_SUMMARY_H

#include "fusion/Reference/Check.h"
#include "fusion/Runtime/Plan.h"

namespace fusion::run {

/// A short table of the steps.
std::string summarizeSteps(const Plan &plan);

/// Each step's source lines and schedule, and why it ends where it does.
std::string explainSteps(const Plan &plan);

/// What each variant takes, and which sizes need one of their own.
std::string explainVariants(std::span<const Plan> variants);

/// A line for each result: its values if they are few, or else their range.
std::string summarizeResults(std::span<const Tensor> results);

/// A line for each result.
std::string summarizeVerdicts(std::span<const Verdict> verdicts);

} // namespace fusion::run

#endif // FUSION_TOOLS_FUSION_RUN_SUMMARY_H
