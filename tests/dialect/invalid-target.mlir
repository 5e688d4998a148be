// RUN: lamella-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{expected 4, 8 or 16 lanes, but found 5}}
#target = #lamella.target<triple = "x86_64-unknown-linux-gnu", cpu = "haswell", features = "",
                          lanes = 5, registers = 16, fma_rate = 4, l1 = 32768, l2 = 262144>

// -----

// expected-error @below {{expected 16 to 32 registers, but found 8}}
#target = #lamella.target<triple = "x86_64-unknown-linux-gnu", cpu = "haswell", features = "",
                          lanes = 8, registers = 8, fma_rate = 4, l1 = 32768, l2 = 262144>

// -----

// expected-error @below {{expected fma_rate, l1 and l2 to be positive}}
#target = #lamella.target<triple = "x86_64-unknown-linux-gnu", cpu = "haswell", features = "",
                          lanes = 8, registers = 16, fma_rate = 4, l1 = 32768, l2 = 0>
