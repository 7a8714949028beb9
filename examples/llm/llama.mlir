// A Llama, on some new tokens of each sequence. program.py puts the config's
// sizes and the casts of a weight format before this, and after it a @main that
// calls @locate, @embed, each @layer and @predict.
//
// The rows of the stream are the sequences' tokens, in turn. For each key head,
// a cache has a slot for each place of each sequence.

!rows = tensor<?x?xf32>
!vector = tensor<?xf32>
!ids = tensor<?xi32>
!tokens = tensor<?x?xi32>
!halves = tensor<?x?x?x?xf32>

// The new tokens' slots and angles, and the sequences' lengths with them.
func.func private @locate(%tokens: !tokens, %before: !lengths, %frequencies: !vector)
    -> (!ids, !rows, !rows, !lengths) {
  %first = fusion.broadcast %before like %tokens dims [0] : (!lengths, !tokens) -> !tokens
  %turn = fusion.iota like %tokens axis 1 : (!tokens) -> !tokens
  %place = arith.addi %first, %turn : !tokens
  %last = fusion.reduce max %place axes [1] : (!tokens) -> !lengths
  %one = arith.constant dense<1> : !lengths
  %after = arith.addi %last, %one : !lengths

  %capacity = arith.constant #capacity
  %sequence = fusion.iota axis 0 : () -> !lengths
  %start = arith.muli %sequence, %capacity : !lengths
  %starts = fusion.broadcast %start like %tokens dims [0] : (!lengths, !tokens) -> !tokens
  %slot = arith.addi %starts, %place : !tokens
  %slots = fusion.reshape %slot : (!tokens) -> !ids

  %places = fusion.reshape %place : (!tokens) -> !ids
  %real = arith.sitofp %places : !ids to !vector
  %angle = fusion.dot %real, %frequencies contract [] x [] : (!vector, !vector) -> !rows
  %cos = math.cos %angle : !rows
  %sin = math.sin %angle : !rows
  return %slots, %cos, %sin, %after : !ids, !rows, !rows, !lengths
}

func.func private @embed(%tokens: !tokens, %table: !matrix) -> !rows {
  %all = call @widen(%table) : (!matrix) -> !rows
  %ids = fusion.reshape %tokens : (!tokens) -> !ids
  %x = fusion.gather %all, %ids axis 0 : (!rows, !ids) -> !rows
  return %x : !rows
}

func.func private @norm(%x: !rows, %gain: !vector) -> !rows {
  %y, %rstd = fusion.rms_norm %x, %gain {epsilon = #epsilon} : (!rows, !vector) -> (!rows, !vector)
  return %y : !rows
}

func.func private @linear(%x: !rows, %w: !matrix) -> !rows {
  %operand = call @narrow(%x) : (!rows) -> !matrix
  %y = fusion.dot %operand, %w contract [1] x [1] : (!matrix, !matrix) -> !rows
  return %y : !rows
}

func.func private @halve(%x: !halves) -> (!halves, !halves) {
  %low = fusion.slice %x axis 2 from 0 to 1 : (!halves) -> !halves
  %high = fusion.slice %x axis 2 from 1 to 2 : (!halves) -> !halves
  return %low, %high : !halves, !halves
}

// Turns each pair of elements from a head's two halves.
func.func private @rotate(%x: !halves, %cos: !rows, %sin: !rows) -> (!halves, !halves) {
  %a, %b = call @halve(%x) : (!halves) -> (!halves, !halves)
  %c = fusion.broadcast %cos like %a dims [0, 3] : (!rows, !halves) -> !halves
  %s = fusion.broadcast %sin like %a dims [0, 3] : (!rows, !halves) -> !halves
  %ac = arith.mulf %a, %c : !halves
  %bs = arith.mulf %b, %s : !halves
  %low = arith.subf %ac, %bs : !halves
  %bc = arith.mulf %b, %c : !halves
  %as = arith.mulf %a, %s : !halves
  %high = arith.addf %bc, %as : !halves
  return %low, %high : !halves, !halves
}

// Half of each head, with the heads outermost, and in the cache's type.
func.func private @arrange(%x: !halves) -> !entries {
  %narrow = call @store(%x) : (!halves) -> !entries
  %y = fusion.transpose %narrow perm [1, 0, 2, 3] : (!entries) -> !entries
  return %y : !entries
}

// Stores the new keys and values, side by side.
func.func private @remember(%x: !rows, %wk: !matrix, %wv: !matrix, %cache: !cache, %slots: !ids,
                            %cos: !rows, %sin: !rows) -> !cache {
  %k0 = call @linear(%x, %wk) : (!rows, !matrix) -> !rows
  %v0 = call @linear(%x, %wv) : (!rows, !matrix) -> !rows
  %k1 = call @split_keys(%k0) : (!rows) -> !halves
  %v1 = call @split_keys(%v0) : (!rows) -> !halves
  %k:2 = call @rotate(%k1, %cos, %sin) : (!halves, !rows, !rows) -> (!halves, !halves)
  %v:2 = call @halve(%v1) : (!halves) -> (!halves, !halves)
  %a = call @arrange(%k#0) : (!halves) -> !entries
  %b = call @arrange(%k#1) : (!halves) -> !entries
  %c = call @arrange(%v#0) : (!halves) -> !entries
  %d = call @arrange(%v#1) : (!halves) -> !entries
  %new = fusion.concat %a, %b, %c, %d axis 2 : (!entries, !entries, !entries, !entries) -> !entries
  %next = fusion.scatter set %cache, %slots, %new axis 1 : (!cache, !ids, !entries) -> !cache
  return %next : !cache
}

func.func private @attend(%x: !rows, %wq: !matrix, %cache: !cache, %lengths: !lengths,
                          %cos: !rows, %sin: !rows) -> !rows {
  %q0 = call @linear(%x, %wq) : (!rows, !matrix) -> !rows
  %q1 = call @split_queries(%q0) : (!rows) -> !halves
  %q2:2 = call @rotate(%q1, %cos, %sin) : (!halves, !rows, !rows) -> (!halves, !halves)
  %q3 = fusion.concat %q2#0, %q2#1 axis 2 : (!halves, !halves) -> !halves
  %q4 = call @store(%q3) : (!halves) -> !entries
  %q5 = fusion.reshape %q4 : (!entries) -> !by_token
  %q = fusion.transpose %q5 perm [0, 2, 1, 3] : (!by_token) -> !by_head

  %all = fusion.reshape %cache : (!cache) -> !cache_by_place
  %both = fusion.transpose %all perm [1, 0, 2, 3] : (!cache_by_place) -> !entries
  %k = call @keys(%both) : (!entries) -> !entries
  %v = call @values(%both) : (!entries) -> !entries
  %y0, %lse = fusion.attention %q, %k, %v lengths %lengths {causal}
      : (!by_head, !entries, !entries, !lengths) -> (!by_head, tensor<?x?x?xf32>)
  %y1 = fusion.transpose %y0 perm [0, 2, 1, 3] : (!by_head) -> !entries
  %y2 = call @recall(%y1) : (!entries) -> !halves
  %y = fusion.reshape %y2 like %q0 : (!halves, !rows) -> !rows
  return %y : !rows
}

func.func private @layer(%x: !rows, %cache: !cache, %slots: !ids, %cos: !rows, %sin: !rows,
                         %lengths: !lengths, %gain1: !vector, %gain2: !vector,
                         %wq: !matrix, %wk: !matrix, %wv: !matrix, %wo: !matrix,
                         %wgate: !matrix, %wup: !matrix, %wdown: !matrix) -> (!rows, !cache) {
  %normal1 = call @norm(%x, %gain1) : (!rows, !vector) -> !rows
  %next = call @remember(%normal1, %wk, %wv, %cache, %slots, %cos, %sin)
      : (!rows, !matrix, !matrix, !cache, !ids, !rows, !rows) -> !cache
  %attended = call @attend(%normal1, %wq, %next, %lengths, %cos, %sin)
      : (!rows, !matrix, !cache, !lengths, !rows, !rows) -> !rows
  %mixed = call @linear(%attended, %wo) : (!rows, !matrix) -> !rows
  %middle = arith.addf %x, %mixed : !rows

  %normal2 = call @norm(%middle, %gain2) : (!rows, !vector) -> !rows
  %gate = call @linear(%normal2, %wgate) : (!rows, !matrix) -> !rows
  %up = call @linear(%normal2, %wup) : (!rows, !matrix) -> !rows
  %opening = fusion.activation silu %gate : !rows
  %hidden = arith.mulf %opening, %up : !rows
  %down = call @linear(%hidden, %wdown) : (!rows, !matrix) -> !rows
  %y = arith.addf %middle, %down : !rows
  return %y, %next : !rows, !cache
}

// The logits after each sequence's last token.
func.func private @predict(%x: !rows, %gain: !vector, %w: !matrix) -> !rows {
  %by_sequence = fusion.reshape %x : (!rows) -> !sequences
  %backward = fusion.reverse %by_sequence axis 1 : !sequences
  %first = fusion.slice %backward axis 1 from 0 to 1 : (!sequences) -> !sequences
  %last = fusion.reshape %first : (!sequences) -> !stream
  %rows = tensor.cast %last : !stream to !rows
  %normal = call @norm(%rows, %gain) : (!rows, !vector) -> !rows
  %logits = call @linear(%normal, %w) : (!rows, !matrix) -> !rows
  return %logits : !rows
}
