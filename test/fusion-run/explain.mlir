// RUN: fusion-run %s --device=sim --plan-only --explain --report=%t.json | FileCheck %s
// RUN: FileCheck %s --check-prefix=REPORT < %t.json
// RUN: fusion-translate %s --emit=dot-steps | FileCheck %s --check-prefix=PICTURE

// CHECK:      step {{[0-9]}}: {{.*}}gelu
// CHECK-NOT:  results
// CHECK:      ends feeds dot at explain.mlir:[[#@LINE+21]], which a library runs
// CHECK-NEXT: time {{[0-9.]+}} us (an estimate)
// CHECK:      time in all: {{[0-9.]+}} us (an estimate)

// RUN: fusion-run %s --entry=copy --device=sim --plan-only | FileCheck %s --check-prefix=COPY
// COPY: copy_for_dot

// REPORT-COUNT-3: "estimated_ms": 0.0

// PICTURE:      s0 [label="0: gelu"
// PICTURE-NEXT: b0 [label="x\n512x256xbf16", shape=ellipse]
// PICTURE-NEXT: b0 -> s0;
// PICTURE-NEXT: b1 [label="active\n512x256xbf16", shape=plaintext]
// PICTURE-NEXT: s0 -> b1;
// PICTURE-NEXT: s1 [label="1: dot at explain.mlir:

!x = tensor<512x256xbf16>
!w = tensor<256x256xbf16>

func.func @main(%x: !x, %w: !w) -> !x {
  %active = fusion.activation gelu %x : !x
  %y = fusion.dot %active, %w contract [1] x [0] : (!x, !w) -> !x
  return %y : !x
}

func.func @copy(%x: tensor<8x16x32xf32>, %w: tensor<16x4xf32>) -> tensor<8x32x4xf32> {
  %y = fusion.dot %x, %w contract [1] x [0] : (tensor<8x16x32xf32>, tensor<16x4xf32>) -> tensor<8x32x4xf32>
  return %y : tensor<8x32x4xf32>
}
