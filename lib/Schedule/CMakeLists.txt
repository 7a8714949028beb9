fusion_mlir_library(FusionSchedule
  ChooseCpuSchedule.cpp
  ChooseGpuSchedule.cpp
  Cost.cpp
  CpuSchedule.cpp
  Domains.cpp
  Donation.cpp
  GpuAccesses.cpp
  GpuSchedule.cpp
  KernelCost.cpp
  ScheduleAttrs.cpp
  ScheduledKernel.cpp
  SweepSchedule.cpp
  VerifyGpuSchedule.cpp
  LINK FusionForm)
