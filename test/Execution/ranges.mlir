// One compilation runs at every size in its ranges.
// DEFINE: %{block} = %s --entry=block --shape=0..300x1..200 --shape=1..200 --shape=1..200x16
// DEFINE: %{sizes} = --at=3x5,5,5x16 --at=0x8,8,8x16 --at=1x1,1,1x16 --at=16x16,16,16x16 \
// DEFINE:   --at=299x129,129,129x16 --at=296x200,200,200x16
// RUN: %run %{block} %{sizes} --check
// RUN: %if sim %{ %run %{block} %{sizes} --check --sim-epilogues=refuse %}

// A `?` that is 1 stretches, and its gradient is summed.
// RUN: %run %s --entry=stretch --shape=1..9x1..9 --shape=1..9x1..9 --check \
// RUN:   --at=4x7,4x7 --at=4x7,1x7 --at=4x7,4x1 --at=7x7,1x1 --at=1x1,1x1

// RUN: %run %s --entry=attend --shape=1..4x0..70x16 --check \
// RUN:   --at=1x1x16 --at=3x0x16 --at=3x3x16 --at=2x16x16 --at=4x67x16

// RUN: %run %s --entry=narrow_dot --shape=1..40x0..70 --shape=0..70x1..900 --check \
// RUN:   --at=1x1,1x1 --at=1x67,67x899 --at=1x64,64x32 --at=40x0,0x9 --at=33x70,70x70

// RUN: %run %s --entry=update --shape=0..5000 --shape=0..5000 --check --at=0,0 --at=1,1 --at=4099,4099

// RUN: %if lapack %{ %run %s --entry=spectrum --shape=0..9x5x5 --check --at=0x5x5 --at=1x5x5 --at=5x5x5 %}

!x = tensor<?x?xf32>
!v = tensor<?xf32>
!y = tensor<?x16xf32>

func.func @block(%x: !x, %gamma: !v, %w: !y, %bias: tensor<16xf32>) -> (!y, !v, !x) {
  %n, %mean, %rstd = fusion.layer_norm %x, %gamma : (!x, !v) -> (!x, !v, !v)
  %d = fusion.dot %n, %w contract [1] x [0] : (!x, !y) -> !y
  %b = fusion.broadcast %bias like %d dims [1] : (tensor<16xf32>, !y) -> !y
  %y = arith.addf %d, %b : !y
  %means = fusion.reduce mean %n axes [0] : (!x) -> !v
  %t = fusion.transpose %x perm [1, 0] : (!x) -> !x
  %twice = fusion.concat %t, %t axis 1 : (!x, !x) -> !x
  return %y, %means, %twice : !y, !v, !x
}

func.func private @scale(%x: !x, %factor: !x) -> !x {
  %wide = fusion.broadcast %factor like %x dims [0, 1] : (!x, !x) -> !x
  %y = arith.mulf %x, %wide : !x
  return %y : !x
}

func.func @stretch(%x: !x, %factor: !x) -> (!x, !x, !x) {
  %r:3 = fusion.vjp @scale(%x, %factor) cotangents(%x) wrt [0, 1] : (!x, !x, !x) -> (!x, !x, !x)
  return %r#0, %r#1, %r#2 : !x, !x, !x
}

!q = tensor<?x?x16xf32>
!s = tensor<?x?x?xf32>

func.func private @attention(%q: !q) -> !q {
  %s = fusion.dot %q, %q batch [0] x [0] contract [2] x [2] : (!q, !q) -> !s
  %p = fusion.softmax %s : !s
  %y = fusion.dot %p, %q batch [0] x [0] contract [2] x [1] : (!s, !q) -> !q
  return %y : !q
}

func.func @attend(%q: !q) -> (!q, !q) {
  %r:2 = fusion.vjp @attention(%q) cotangents(%q) wrt [0] : (!q, !q) -> (!q, !q)
  return %r#0, %r#1 : !q, !q
}

!b = tensor<?x?xbf16>

func.func @narrow_dot(%x: !b, %w: !b) -> (!b, !x) {
  %y = fusion.dot %x, %w contract [1] x [0] : (!b, !b) -> !b
  %back = fusion.dot %y, %w contract [1] x [1] : (!b, !b) -> !x
  return %y, %back : !b, !x
}

func.func @update(%total: !v {fusion.donate = 0}, %x: !v) -> !v {
  %sum = arith.addf %total, %x : !v
  return %sum : !v
}

!m = tensor<?x5x5xf64>

func.func @spectrum(%a: !m) -> (tensor<?x5xf64>, tensor<?xi32>) {
  %s, %info = fusion.singular_values %a : (!m) -> (tensor<?x5xf64>, tensor<?xi32>)
  return %s, %info : tensor<?x5xf64>, tensor<?xi32>
}
