// Every elementwise op, on vectors with a partial last one.

!f64 = tensor<203xf64>
!f32 = tensor<203xf32>
!f16 = tensor<203xf16>
!bf16 = tensor<203xbf16>
!i64 = tensor<203xi64>
!i32 = tensor<203xi32>
!i8 = tensor<203xi8>
!i1 = tensor<203xi1>
!e4m3 = tensor<203xf8E4M3FN>
!e5m2 = tensor<203xf8E5M2>

// RUN: %run %s --check --entry=math_f32
func.func @math_f32(%a: !f32, %b: !f32)
    -> (!f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32,
        !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32) {
  %0 = math.exp %a : !f32
  %1 = math.expm1 %a : !f32
  %2 = math.tanh %a : !f32
  %3 = math.erf %a : !f32
  %4 = math.sin %a : !f32
  %5 = math.cos %a : !f32
  %6 = math.absf %a : !f32
  %7 = math.floor %a : !f32
  %8 = math.ceil %a : !f32
  %9 = math.roundeven %a : !f32
  %10 = math.log %a : !f32
  %11 = math.log1p %a : !f32
  %12 = math.sqrt %a : !f32
  %13 = math.rsqrt %a : !f32
  %14 = arith.addf %a, %b : !f32
  %15 = arith.subf %a, %b : !f32
  %16 = arith.mulf %a, %b : !f32
  %17 = arith.divf %a, %b : !f32
  %18 = arith.remf %a, %b : !f32
  %19 = arith.maximumf %a, %b : !f32
  %20 = arith.minimumf %a, %b : !f32
  %21 = arith.maxnumf %a, %b : !f32
  %22 = arith.minnumf %a, %b : !f32
  %23 = math.powf %6, %b : !f32
  %24 = math.fma %a, %b, %a : !f32
  %25 = arith.negf %a : !f32
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17,
         %18, %19, %20, %21, %22, %23, %24, %25
      : !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32,
        !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32, !f32
}

// RUN: %run %s --check --entry=math_f64
func.func @math_f64(%a: !f64, %b: !f64)
    -> (!f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64,
        !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64) {
  %0 = math.exp %a : !f64
  %1 = math.expm1 %a : !f64
  %2 = math.tanh %a : !f64
  %3 = math.erf %a : !f64
  %4 = math.sin %a : !f64
  %5 = math.cos %a : !f64
  %6 = math.absf %a : !f64
  %7 = math.floor %a : !f64
  %8 = math.ceil %a : !f64
  %9 = math.roundeven %a : !f64
  %10 = math.log %a : !f64
  %11 = math.log1p %a : !f64
  %12 = math.sqrt %a : !f64
  %13 = math.rsqrt %a : !f64
  %14 = arith.addf %a, %b : !f64
  %15 = arith.subf %a, %b : !f64
  %16 = arith.mulf %a, %b : !f64
  %17 = arith.divf %a, %b : !f64
  %18 = arith.remf %a, %b : !f64
  %19 = arith.maximumf %a, %b : !f64
  %20 = arith.minimumf %a, %b : !f64
  %21 = arith.maxnumf %a, %b : !f64
  %22 = arith.minnumf %a, %b : !f64
  %23 = math.powf %6, %b : !f64
  %24 = math.fma %a, %b, %a : !f64
  %25 = arith.negf %a : !f64
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17,
         %18, %19, %20, %21, %22, %23, %24, %25
      : !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64,
        !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64, !f64
}

// RUN: %run %s --check --entry=halves
func.func @halves(%a: !bf16, %b: !bf16, %c: !f16, %d: !f16)
    -> (!bf16, !bf16, !bf16, !bf16, !bf16, !bf16, !bf16, !i1, !f16, !f16, !f16, !f16, !f16,
        !f16, !f16, !i1) {
  %0 = arith.addf %a, %b : !bf16
  %1 = arith.subf %a, %b : !bf16
  %2 = arith.mulf %a, %b : !bf16
  %3 = arith.divf %a, %b : !bf16
  %4 = arith.maximumf %a, %b : !bf16
  %5 = math.fma %a, %b, %a : !bf16
  %6 = math.exp %a : !bf16
  %7 = arith.cmpf ole, %a, %b : !bf16
  %8 = arith.addf %c, %d : !f16
  %9 = arith.subf %c, %d : !f16
  %10 = arith.mulf %c, %d : !f16
  %11 = arith.divf %c, %d : !f16
  %12 = arith.maximumf %c, %d : !f16
  %13 = math.fma %c, %d, %c : !f16
  %14 = math.exp %c : !f16
  %15 = arith.cmpf ole, %c, %d : !f16
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15
      : !bf16, !bf16, !bf16, !bf16, !bf16, !bf16, !bf16, !i1, !f16, !f16, !f16, !f16, !f16,
        !f16, !f16, !i1
}

// The square root is NaN for half of the elements.
// RUN: %run %s --check --entry=comparisons
func.func @comparisons(%a: !f32, %b: !f32)
    -> (!f32, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1,
        !i1, !f32, !f32, !f32, !f32) {
  %0 = math.sqrt %a : !f32
  %1 = arith.cmpf false, %0, %b : !f32
  %2 = arith.cmpf oeq, %0, %b : !f32
  %3 = arith.cmpf ogt, %0, %b : !f32
  %4 = arith.cmpf oge, %0, %b : !f32
  %5 = arith.cmpf olt, %0, %b : !f32
  %6 = arith.cmpf ole, %0, %b : !f32
  %7 = arith.cmpf one, %0, %b : !f32
  %8 = arith.cmpf ord, %0, %b : !f32
  %9 = arith.cmpf ueq, %0, %b : !f32
  %10 = arith.cmpf ugt, %0, %b : !f32
  %11 = arith.cmpf uge, %0, %b : !f32
  %12 = arith.cmpf ult, %0, %b : !f32
  %13 = arith.cmpf ule, %0, %b : !f32
  %14 = arith.cmpf une, %0, %b : !f32
  %15 = arith.cmpf uno, %0, %b : !f32
  %16 = arith.cmpf true, %0, %b : !f32
  %17 = arith.maximumf %0, %b : !f32
  %18 = arith.minimumf %0, %b : !f32
  %19 = arith.maxnumf %0, %b : !f32
  %20 = arith.minnumf %0, %b : !f32
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17,
         %18, %19, %20
      : !f32, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1,
        !i1, !f32, !f32, !f32, !f32
}

// RUN: %run %s --check --entry=integers_i8
func.func @integers_i8(%a: !i8, %b: !i8)
    -> (!i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8,
        !i8, !i8, !i8, !i8, !i8, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1) {
  %0 = arith.subi %a, %b : !i8
  %1 = arith.addi %0, %b : !i8
  %2 = arith.subi %0, %b : !i8
  %3 = arith.muli %0, %b : !i8
  %4 = arith.divsi %0, %b : !i8
  %5 = arith.divui %0, %b : !i8
  %6 = arith.remsi %0, %b : !i8
  %7 = arith.remui %0, %b : !i8
  %8 = arith.ceildivsi %0, %b : !i8
  %9 = arith.ceildivui %0, %b : !i8
  %10 = arith.floordivsi %0, %b : !i8
  %11 = arith.andi %0, %b : !i8
  %12 = arith.ori %0, %b : !i8
  %13 = arith.xori %0, %b : !i8
  %14 = arith.shli %0, %b : !i8
  %15 = arith.shrsi %0, %b : !i8
  %16 = arith.shrui %0, %b : !i8
  %17 = arith.maxsi %0, %b : !i8
  %18 = arith.maxui %0, %b : !i8
  %19 = arith.minsi %0, %b : !i8
  %20 = arith.minui %0, %b : !i8
  %21 = math.absi %0 : !i8
  %22 = arith.cmpi eq, %0, %b : !i8
  %23 = arith.cmpi ne, %0, %b : !i8
  %24 = arith.cmpi slt, %0, %b : !i8
  %25 = arith.cmpi sle, %0, %b : !i8
  %26 = arith.cmpi sgt, %0, %b : !i8
  %27 = arith.cmpi sge, %0, %b : !i8
  %28 = arith.cmpi ult, %0, %b : !i8
  %29 = arith.cmpi ule, %0, %b : !i8
  %30 = arith.cmpi ugt, %0, %b : !i8
  %31 = arith.cmpi uge, %0, %b : !i8
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17,
         %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31
      : !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8, !i8,
        !i8, !i8, !i8, !i8, !i8, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1
}

// RUN: %run %s --check --entry=integers_i64
func.func @integers_i64(%a: !i64, %b: !i64)
    -> (!i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64,
        !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i1, !i1, !i1, !i1, !i1, !i1, !i1,
        !i1, !i1, !i1) {
  %0 = arith.subi %a, %b : !i64
  %1 = arith.addi %0, %b : !i64
  %2 = arith.subi %0, %b : !i64
  %3 = arith.muli %0, %b : !i64
  %4 = arith.divsi %0, %b : !i64
  %5 = arith.divui %0, %b : !i64
  %6 = arith.remsi %0, %b : !i64
  %7 = arith.remui %0, %b : !i64
  %8 = arith.ceildivsi %0, %b : !i64
  %9 = arith.ceildivui %0, %b : !i64
  %10 = arith.floordivsi %0, %b : !i64
  %11 = arith.andi %0, %b : !i64
  %12 = arith.ori %0, %b : !i64
  %13 = arith.xori %0, %b : !i64
  %14 = arith.shli %0, %b : !i64
  %15 = arith.shrsi %0, %b : !i64
  %16 = arith.shrui %0, %b : !i64
  %17 = arith.maxsi %0, %b : !i64
  %18 = arith.maxui %0, %b : !i64
  %19 = arith.minsi %0, %b : !i64
  %20 = arith.minui %0, %b : !i64
  %21 = math.absi %0 : !i64
  %22 = arith.cmpi eq, %0, %b : !i64
  %23 = arith.cmpi ne, %0, %b : !i64
  %24 = arith.cmpi slt, %0, %b : !i64
  %25 = arith.cmpi sle, %0, %b : !i64
  %26 = arith.cmpi sgt, %0, %b : !i64
  %27 = arith.cmpi sge, %0, %b : !i64
  %28 = arith.cmpi ult, %0, %b : !i64
  %29 = arith.cmpi ule, %0, %b : !i64
  %30 = arith.cmpi ugt, %0, %b : !i64
  %31 = arith.cmpi uge, %0, %b : !i64
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17,
         %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31
      : !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64,
        !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i64, !i1, !i1, !i1, !i1, !i1, !i1, !i1,
        !i1, !i1, !i1
}

// RUN: %run %s --check --entry=logic
func.func @logic(%a: !i1, %b: !i1)
    -> (!i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1) {
  %0 = arith.andi %a, %b : !i1
  %1 = arith.ori %a, %b : !i1
  %2 = arith.xori %a, %b : !i1
  %3 = arith.addi %a, %b : !i1
  %4 = arith.maxsi %a, %b : !i1
  %5 = arith.maxui %a, %b : !i1
  %6 = arith.cmpi slt, %a, %b : !i1
  %7 = arith.select %a, %b, %2 : !i1, !i1
  return %0, %1, %2, %3, %4, %5, %6, %7
      : !i1, !i1, !i1, !i1, !i1, !i1, !i1, !i1
}

// RUN: %run %s --check --entry=casts
func.func @casts(%d: !f64, %f: !f32, %h: !f16, %l: !i64, %c: !i8, %b: !i1)
    -> (!i64, !i64, !i8, !i1, !f32, !bf16, !f16, !f64, !bf16, !f32, !f16, !f64, !f32, !bf16,
        !i64, !i32, !i8, !i64, !i32, !i8, !i64, !i32, !bf16) {
  %0 = arith.muli %l, %l : !i64
  %1 = arith.subi %l, %0 : !i64
  %2 = arith.trunci %1 : !i64 to !i8
  %3 = arith.trunci %1 : !i64 to !i1
  %4 = arith.truncf %d : !f64 to !f32
  %5 = arith.truncf %d : !f64 to !bf16
  %6 = arith.truncf %d : !f64 to !f16
  %7 = arith.extf %h : !f16 to !f64
  %8 = arith.sitofp %1 : !i64 to !bf16
  %9 = arith.uitofp %1 : !i64 to !f32
  %10 = arith.uitofp %2 : !i8 to !f16
  %11 = arith.sitofp %c : !i8 to !f64
  %12 = arith.sitofp %b : !i1 to !f32
  %13 = arith.uitofp %b : !i1 to !bf16
  %14 = arith.extsi %2 : !i8 to !i64
  %15 = arith.extui %2 : !i8 to !i32
  %16 = arith.extsi %b : !i1 to !i8
  %17 = arith.extui %b : !i1 to !i64
  %18 = arith.fptosi %f : !f32 to !i32
  %19 = arith.fptosi %h : !f16 to !i8
  %20 = arith.fptoui %9 : !f32 to !i64
  %21 = arith.bitcast %f : !f32 to !i32
  %22 = arith.bitcast %h : !f16 to !bf16
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17,
         %18, %19, %20, %21, %22
      : !i64, !i64, !i8, !i1, !f32, !bf16, !f16, !f64, !bf16, !f32, !f16, !f64, !f32, !bf16,
        !i64, !i32, !i8, !i64, !i32, !i8, !i64, !i32, !bf16
}
