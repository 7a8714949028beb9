// One step of gradient descent for a two-layer MLP, in FP8 and in bf16. A step's
// leading results replace its leading arguments, in place; the last is the loss.

!x = tensor<64x32xbf16>
!hidden = tensor<64x128xbf16>
!y = tensor<64x16xbf16>
!input = tensor<64x32xf32>
!target = tensor<64x16xf32>
!w1 = tensor<32x128xf32>
!w2 = tensor<128x16xf32>
!history = tensor<3x8xf32>
!scale = tensor<3xf32>
!loss = tensor<f32>

func.func private @squared_error(%y: !y, %target: !target) -> !loss {
  %wide = arith.extf %y : !y to !target
  %error = arith.subf %wide, %target : !target
  %square = arith.mulf %error, %error : !target
  %loss = fusion.reduce mean %square axes [0, 1] : (!target) -> !loss
  return %loss : !loss
}

func.func private @descend(%w1: !w1, %dw1: !w1, %w2: !w2, %dw2: !w2) -> (!w1, !w2) {
  %rate1 = arith.constant dense<-1.0> : !w1
  %rate2 = arith.constant dense<-1.0> : !w2
  %next1 = math.fma %rate1, %dw1, %w1 : !w1
  %next2 = math.fma %rate2, %dw2, %w2 : !w2
  return %next1, %next2 : !w1, !w2
}

func.func private @fp8_loss(%w1: !w1, %w2: !w2, %history1: !history, %scale1: !scale,
                            %history2: !history, %scale2: !scale,
                            %input: !input, %target: !target) -> !loss {
  %0 = fusion.fp8_dot %input, %w1, %history1, %scale1 contract [1] x [0]
      : (!input, !w1, !history, !scale) -> !hidden
  %hidden = fusion.activation gelu %0 : !hidden
  %y = fusion.fp8_dot %hidden, %w2, %history2, %scale2 contract [1] x [0]
      : (!hidden, !w2, !history, !scale) -> !y
  %loss = call @squared_error(%y, %target) : (!y, !target) -> !loss
  return %loss : !loss
}

// The "gradients" of the histories and scales are their next values.
func.func @fp8_step(%w1: !w1 {fusion.donate = 0}, %w2: !w2 {fusion.donate = 1},
                    %history1: !history {fusion.donate = 2}, %scale1: !scale {fusion.donate = 3},
                    %history2: !history {fusion.donate = 4}, %scale2: !scale {fusion.donate = 5},
                    %input: !input, %target: !target)
    -> (!w1, !w2, !history, !scale, !history, !scale, !loss) {
  %loss, %dw1, %dw2, %state:4 = fusion.vjp
      @fp8_loss(%w1, %w2, %history1, %scale1, %history2, %scale2, %input, %target)
      wrt [0, 1, 2, 3, 4, 5]
      : (!w1, !w2, !history, !scale, !history, !scale, !input, !target)
      -> (!loss, !w1, !w2, !history, !scale, !history, !scale)
  %next:2 = call @descend(%w1, %dw1, %w2, %dw2) : (!w1, !w1, !w2, !w2) -> (!w1, !w2)
  return %next#0, %next#1, %state#0, %state#1, %state#2, %state#3, %loss
      : !w1, !w2, !history, !scale, !history, !scale, !loss
}

func.func private @bf16_loss(%w1: !w1, %w2: !w2, %input: !input, %target: !target) -> !loss {
  %x = arith.truncf %input : !input to !x
  %narrow1 = arith.truncf %w1 : !w1 to tensor<32x128xbf16>
  %narrow2 = arith.truncf %w2 : !w2 to tensor<128x16xbf16>
  %0 = fusion.dot %x, %narrow1 contract [1] x [0] : (!x, tensor<32x128xbf16>) -> !hidden
  %hidden = fusion.activation gelu %0 : !hidden
  %y = fusion.dot %hidden, %narrow2 contract [1] x [0] : (!hidden, tensor<128x16xbf16>) -> !y
  %loss = call @squared_error(%y, %target) : (!y, !target) -> !loss
  return %loss : !loss
}

func.func @bf16_step(%w1: !w1 {fusion.donate = 0}, %w2: !w2 {fusion.donate = 1},
                     %input: !input, %target: !target) -> (!w1, !w2, !loss) {
  %loss, %dw1, %dw2 = fusion.vjp @bf16_loss(%w1, %w2, %input, %target) wrt [0, 1]
      : (!w1, !w2, !input, !target) -> (!loss, !w1, !w2)
  %next:2 = call @descend(%w1, %dw1, %w2, %dw2) : (!w1, !w1, !w2, !w2) -> (!w1, !w2)
  return %next#0, %next#1, %loss : !w1, !w2, !loss
}
