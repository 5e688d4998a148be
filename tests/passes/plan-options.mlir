// RUN: lamella-opt --lamella-plan=cpu=haswell %s | FileCheck %s --check-prefix=TARGET
// TARGET: lamella.target = #lamella.target<{{.*}}cpu = "haswell"{{.*}}lanes = 8, registers = 16

// RUN: not lamella-opt --lamella-plan=cpu=abacus %s 2>&1 | FileCheck %s --check-prefix=CPU
// CPU: error: expected the name of {{.*}}CPU{{.*}}, but found 'abacus'

// RUN: not lamella-opt --lamella-plan="cpu=haswell algorithm=fft" %s 2>&1 | FileCheck %s --check-prefix=ALGORITHM
// ALGORITHM: error: expected an algorithm of auto, direct or winograd

func.func @main() {
  return
}
