// An update of a donated cache moves only its own bytes, even where it must be summed in f32.
// RUN: %run %s --entry=append --check | FileCheck %s --check-prefix=APPEND
// APPEND: total 1 kernel 1.0{{[0-9]}} KiB
// RUN: %run %s --entry=accumulate --check | FileCheck %s --check-prefix=ACCUMULATE
// ACCUMULATE: total {{[0-9]+}} kernels {{[0-9]{2}[.][0-9]}} KiB

// The old values are still needed after the new ones are known.
// RUN: %run %s --entry=read_later --check
// RUN: %run %s --entry=from_itself --check

// RUN: %run %s --entry=through_views --check
// RUN: %run %s --entry=pick_largest --check
// RUN: %run %s --entry=long_sums --check

// RUN: %run %s --entry=embed --shape=0..300x1..70 --shape=0..9x0..40 --check \
// RUN:   --at=1x1,1x1 --at=0x8,3x3 --at=8x8,8x8 --at=300x67,9x40 --at=5x16,0x4
// RUN: %run %s --entry=sums --shape=1..3x1..70000 --check --at=1x1 --at=3x256 --at=2x257 --at=1x70000
// RUN: not %run %s --entry=sums --shape=1..3x0..9 --at=3x0 2>&1 | FileCheck %s --check-prefix=EMPTY
// EMPTY: has the size 0 on axis 1

// The passes' output is a program like any other.
// RUN: fusion-opt %s --fusion-compile='entry=embed shapes=300x64,9x40' | fusion-run - --device=sim --check

!cache = tensor<2x2048x64xbf16>
!keys = tensor<2x2x64xbf16>
!at = tensor<2xi32>

func.func @append(%cache: !cache {fusion.donate = 0}, %at: !at, %keys: !keys) -> !cache {
  %new = fusion.scatter set %cache, %at, %keys axis 1 : (!cache, !at, !keys) -> !cache
  return %new : !cache
}

func.func @accumulate(%cache: !cache {fusion.donate = 0}, %at: !at, %keys: !keys) -> !cache {
  %new = fusion.scatter add %cache, %at, %keys axis 1 : (!cache, !at, !keys) -> !cache
  return %new : !cache
}

!m = tensor<100x100xf32>
!i = tensor<100xi64>

func.func @read_later(%x: !m {fusion.donate = 0}, %i: !i, %u: !m) -> (!m, !m) {
  %y = fusion.scatter set %x, %i, %u axis 0 : (!m, !i, !m) -> !m
  %change = arith.subf %y, %x : !m
  return %y, %change : !m, !m
}

func.func @from_itself(%x: !m {fusion.donate = 0}, %i: !i) -> !m {
  %y = fusion.scatter add %x, %i, %x axis 1 : (!m, !i, !m) -> !m
  %z = fusion.scatter set %y, %i, %x axis 0 : (!m, !i, !m) -> !m
  return %z : !m
}

// Indices pass through a pad's guards, and choose among a concat's parts and a stream's lanes.
func.func @through_views(%x: tensor<40x16xf32>, %i: tensor<12xi32>, %seed: tensor<2xi64>) -> tensor<15x20xf32> {
  %t = fusion.transpose %x perm [1, 0] : (tensor<40x16xf32>) -> tensor<16x40xf32>
  %r = fusion.reshape %t : (tensor<16x40xf32>) -> tensor<40x16xf32>
  %d, %mask = fusion.dropout %x, %seed {p = 0.5}
      : (tensor<40x16xf32>, tensor<2xi64>) -> (tensor<40x16xf32>, tensor<40x16xi1>)
  %both = fusion.concat %d, %r axis 0 : (tensor<40x16xf32>, tensor<40x16xf32>) -> tensor<80x16xf32>
  %rows = fusion.gather %both, %i axis 0 : (tensor<80x16xf32>, tensor<12xi32>) -> tensor<12x16xf32>
  %wide = fusion.pad %rows axis 1 low 1 high 3 : (tensor<12x16xf32>) -> tensor<12x20xf32>
  %y = fusion.pad %wide axis 0 low 2 high 1 : (tensor<12x20xf32>) -> tensor<15x20xf32>
  return %y : tensor<15x20xf32>
}

// The index of a load waits for a reduction in the same row.
func.func @pick_largest(%x: !m, %table: !m) -> !m {
  %at = fusion.argmax %x axis 1 : (!m) -> !i
  %rows = fusion.gather %table, %at axis 0 : (!m, !i) -> !m
  %y = arith.addf %rows, %x : !m
  return %y : !m
}

func.func @long_sums(%x: tensor<70001x3xbf16>, %n: tensor<2x300xi8>) -> (tensor<70001x3xbf16>, tensor<2x300xi8>) {
  %y = fusion.cumsum %x axis 0 : tensor<70001x3xbf16>
  %m = fusion.cumsum %n axis -1 : tensor<2x300xi8>
  return %y, %m : tensor<70001x3xbf16>, tensor<2x300xi8>
}

!table = tensor<?x?xbf16>
!tokens = tensor<?x?xi64>
!rows = tensor<?x?x?xbf16>

func.func private @look_up(%table: !table, %tokens: !tokens) -> !rows {
  %rows = fusion.gather %table, %tokens axis 0 : (!table, !tokens) -> !rows
  return %rows : !rows
}

func.func @embed(%table: !table, %tokens: !tokens) -> (!rows, !table) {
  %dy = call @look_up(%table, %tokens) : (!table, !tokens) -> !rows
  %r:2 = fusion.vjp @look_up(%table, %tokens) cotangents(%dy) wrt [0] : (!table, !tokens, !rows) -> (!rows, !table)
  return %r#0, %r#1 : !rows, !table
}

func.func @sums(%x: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?xi32>) {
  %back = fusion.reverse %x axis 1 : tensor<?x?xf32>
  %y = fusion.cumsum %back axis 1 : tensor<?x?xf32>
  %at = fusion.argmin %x axis 1 : (tensor<?x?xf32>) -> tensor<?xi32>
  return %y, %at : tensor<?x?xf32>, tensor<?xi32>
}
