// The simulator refuses a race, so an unsafe update in place cannot pass by luck.
// DEFINE: %{check} = %run %s --check --report=- 2>%t.log

!x = tensor<?x?xf32>
!v = tensor<?xf32>
!s = tensor<f32>

// RUN: %{check} --entry=adamw --shape=65x1001 --shape=65x1001 --shape=65x1001 --shape=65x1001 \
// RUN:   | FileCheck %s --check-prefix=IN-PLACE --implicit-check-not=copy
// IN-PLACE: "workspace_bytes": 0
func.func @adamw(%w: !x {fusion.donate = 0}, %m: !x {fusion.donate = 1}, %v: !x {fusion.donate = 2},
                 %step: !s {fusion.donate = 3}, %g: !x, %beta: !s) -> (!x, !x, !x, !s) {
  %b = fusion.broadcast %beta like %w dims [] : (!s, !x) -> !x
  %m1 = math.fma %m, %b, %g : !x
  %square = arith.mulf %g, %g : !x
  %size = math.absf %v : !x
  %v1 = math.fma %size, %b, %square : !x
  %root = math.sqrt %v1 : !x
  %update = arith.divf %m1, %root : !x
  %decayed = arith.mulf %w, %b : !x
  %w1 = arith.subf %decayed, %update : !x
  %one = arith.constant dense<1.0> : !s
  %next = arith.addf %step, %one : !s
  return %w1, %m1, %v1, %next : !x, !x, !x, !s
}

// The launch that finishes the sum also adds it.
// RUN: %{check} --entry=accumulate --shape=96 --shape=3000x96 | FileCheck %s --implicit-check-not=copy
// RUN: %{check} --entry=accumulate --shape=97 --shape=30x97 | FileCheck %s --implicit-check-not=copy
// CHECK: "steps"
func.func @accumulate(%grad: !v {fusion.donate = 0}, %x: !x) -> !v {
  %0 = fusion.reduce sum %x axes [0] : (!x) -> !v
  %1 = arith.addf %grad, %0 : !v
  return %1 : !v
}

// RUN: %{check} --entry=norm --shape=9x1024 | FileCheck %s --implicit-check-not=copy
// RUN: %{check} --entry=norm --shape=2x70000 | FileCheck %s --implicit-check-not=copy
func.func @norm(%x: !x {fusion.donate = 0}) -> !x {
  %0:3 = fusion.layer_norm %x : (!x) -> (!x, !v, !v)
  return %0#0 : !x
}

// The update waits for the other reader, which no kernel can share with it.
// RUN: %{check} --entry=later_reader --shape=3000x2000 | FileCheck %s --implicit-check-not=copy
func.func @later_reader(%x: !x {fusion.donate = 0}) -> (!x, !x) {
  %0 = fusion.softmax %x : !x
  %1 = fusion.softmax %x {axis = 0} : !x
  return %0, %1 : !x, !x
}

// RUN: %{check} --entry=symmetrize --shape=200x200 | FileCheck %s --check-prefix=COPY
// COPY: "name": "copy"
func.func @symmetrize(%x: !x {fusion.donate = 0}) -> !x {
  %0 = fusion.transpose %x perm [1, 0] : (!x) -> !x
  %1 = arith.addf %x, %0 : !x
  return %1 : !x
}

// RUN: %{check} --entry=swap --shape=300 --shape=300 --shape=7 | FileCheck %s
func.func @swap(%a: !v {fusion.donate = 1}, %b: !v {fusion.donate = 0}, %c: !v {fusion.donate = 2})
    -> (!v, !v, !v, !v) {
  return %a, %b, %c, %a : !v, !v, !v, !v
}

// RUN: not %run %s --entry=unequal --shape=3 --shape=4 2>&1 | FileCheck %s --check-prefix=UNEQUAL
// UNEQUAL: argument 0 (%a) is 'tensor<3xf32>', but is donated to a result of 'tensor<4xf32>'
func.func @unequal(%a: !v {fusion.donate = 0}, %b: !v) -> !v {
  return %b : !v
}

// With one row, the threads of the rows that do not exist must not read the scale either.
// RUN: %{check} --entry=one_row | FileCheck %s --implicit-check-not=copy
func.func @one_row(%empty: tensor<1x0xf32>, %scale: !s {fusion.donate = 1}, %history: tensor<16xf32>)
    -> (tensor<1xf32>, !s) {
  %mean = fusion.reduce mean %empty axes [1] : (tensor<1x0xf32>) -> tensor<1xf32>
  %amax = arith.constant dense<0.0> : !s
  %next:2 = fusion.update_scale %history, %amax, %scale {format = f8E5M2}
      : (tensor<16xf32>, !s, !s) -> (tensor<16xf32>, !s)
  return %mean, %next#1 : tensor<1xf32>, !s
}

// NVRTC makes one load of these two, which must not be a non-coherent one.
// RUN: %{check} --entry=choose | FileCheck %s --implicit-check-not=copy
func.func @choose(%x: tensor<128xf32>, %flags: tensor<128xi1>, %old: tensor<i64> {fusion.donate = 1},
                  %new: tensor<i64>) -> (tensor<128xf32>, tensor<i64>) {
  %y = math.log1p %x : tensor<128xf32>
  %all = fusion.reduce min %flags axes [0] : (tensor<128xi1>) -> tensor<i1>
  %next = arith.select %all, %new, %old : tensor<i1>, tensor<i64>
  return %y, %next : tensor<128xf32>, tensor<i64>
}
