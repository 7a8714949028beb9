// A program that is compiled ahead of time. docs/embedding.md has the format.

#ifndef FUSION_RUNTIME_PACKAGE_H
#define FUSION_RUNTIME_PACKAGE_H

#include "fusion/Runtime/Plan.h"

namespace fusion {

struct Package {
  /// At least one. They have the same arguments, results and donors.
  std::vector<Plan> plans;

  /// `plan` and its other variants, in the order in which a call tries them.
  std::vector<const Plan *> getVariants(const Plan &plan) const;
  /// The first Plan for the latest architecture that a GPU of `architecture`
  /// runs.
  Result<const Plan *> selectPlan(int architecture) const;

  /// The first Plan for each CPU, with those that need the most features first.
  /// Fails if there is none.
  Result<std::vector<const Plan *>> getCpuPlans() const;
};

/// Whether `bytes` are meant as a package, be it sound or not.
bool isPackage(std::string_view bytes);

/// Writes the latest version of the format.
Result<std::string> writePackage(const Package &package);

/// Takes any bytes, and every version. The Plans that it returns pass
/// `verifyPlan`.
Result<Package> readPackage(std::string_view bytes);

/// Checks all that the runtime takes on trust in a Plan: each index, and each
/// size against the memory that it describes. What the kernels' code does is
/// beyond it.
Status verifyPlan(const Plan &plan);

} // namespace fusion

#endif // FUSION_RUNTIME_PACKAGE_H
