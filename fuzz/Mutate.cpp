#include "fuzz/Mutate.h"

// NOLINTBEGIN(readability-identifier-naming): these are libFuzzer's names
extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t room);

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t room, unsigned seed) {
  lamella::fuzz::Random random(seed);
  if (random() % 4 == 0)
    return LLVMFuzzerMutate(data, size, room);
  return lamella::fuzz::mutated({data, size}, random).copy(data, room);
}
// NOLINTEND(readability-identifier-naming)
