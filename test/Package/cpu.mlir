// A package for CPUs gives the bits that its source gives, and compiles nothing.
// RUN: fusion-translate %s --emit=package --arch=avx2 -o %t.pkg
// RUN: fusion-run %s --arch=avx2 --output=%t.expected
// RUN: fusion-run %t.pkg --output=%t.found --report=- | FileCheck %s
// RUN: cmp %t.expected %t.found
// CHECK:      "device": "cpu",
// CHECK-NEXT: "arch": "avx2",
// CHECK:      "unfused_bytes": 2400,
// CHECK:      "llvm_compilations": 0
// CHECK:      "schedule":

// RUN: not fusion-run %t.pkg --device=sim 2>&1 | FileCheck %s --check-prefix=GPU
// GPU: the program is compiled for a CPU (avx2), which sm_90 cannot run
// RUN: not fusion-run %t.pkg --arch=avx512 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER: the package's code for CPUs is for avx2, not for avx512

// The Plan that needs the most is taken, and GPUs may have theirs beside it.
// RUN: fusion-translate %s --emit=package --arch=avx2,sm_80,native -o %t.pkg
// RUN: fusion-run %t.pkg --device=cpu --report=- | FileCheck %s --check-prefix=BEST
// BEST: "arch": "native",
// RUN: fusion-run %t.pkg --device=sim --report=- | FileCheck %s --check-prefix=SIM
// SIM: "arch": "sm_80",

// RUN: not fusion-translate %s --emit=ptx --arch=avx2

func.func @main(%x: tensor<3x50xf32>) -> tensor<3x50xf32> {
  %sine = math.sin %x : tensor<3x50xf32>
  %y = fusion.softmax %sine : tensor<3x50xf32>
  return %y : tensor<3x50xf32>
}
