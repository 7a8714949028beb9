// The formulas that forward and backward ops share.

#ifndef FUSION_LIB_REFERENCE_FORMULAS_H
#define FUSION_LIB_REFERENCE_FORMULAS_H

#include "Evaluation.h"

namespace fusion::reference {

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double activate(ActivationKind kind, double x, const Evaluation &e);

} // namespace fusion::reference

#endif // FUSION_LIB_REFERENCE_FORMULAS_H
