// Whatever names and locations hold, it stays text in the CUDA, the picture and the report.
// RUN: fusion-translate %s --emit=cubin -o %t.cubin
// RUN: fusion-run %s --device=cpu --check
// RUN: fusion-run %s --device=sim --check --report=- | %python -m json.tool

// RUN: fusion-translate %s --emit=dot | FileCheck %s --check-prefix=PICTURE
// PICTURE: digraph "a\"b\n*/ }\\ ?<x>" {
// PICTURE: [label="e\"];\n\\? = exp\nexp at f\"\n#error \\:1\ntensor<4xf32>", shape=box];

// RUN: fusion-translate %s --emit=cuda | FileCheck %s --check-prefix=CUDA
// CUDA: // exp at f"#error :1{{$}}

!t = tensor<4xf32>
func.func @"a\22b\0A*/ }\\ \FF<x>"(%x: !t loc("\22\0A\\")) -> !t {
  %0 = math.exp %x : !t loc("e\22];\0A\\\FF"("f\22\0A#error \\":1:1))
  %1 = fusion.softmax %0 : !t loc(fused["x\00y"("??/":2:3)])
  return %1 : !t
}
