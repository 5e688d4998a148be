#include "dialect/Kernel.h"
#include "frontend/library/Parts.h"
#include "runtime/Abi.h"

#include <elf.h>

namespace lamella::library {
namespace {

template <typename T> std::string bytesOf(const T &value) {
  return {reinterpret_cast<const char *>(&value), sizeof value};
}

std::string_view zeros(int64_t count) {
  static constexpr std::array<char, abi::kSlackBytes> kZeros{};
  return {kZeros.data(), size_t(count)};
}

} // namespace

// The file is the ELF header, the weights, the symbols, the sections' headers and the names.
WeightsObject::WeightsObject(const std::string &symbol, ir::TargetAttr target,
                             llvm::ArrayRef<std::string_view> constants)
    : symbol(symbol) {
  for (std::string_view constant : constants) {
    const int64_t padded = ir::roundUp(std::ssize(constant), abi::kAlignment);
    offsets.push_back(std::exchange(bytes, bytes + padded));
    contents.insert(contents.end(), {constant, zeros(padded - std::ssize(constant))});
  }
  contents.push_back(zeros(abi::kSlackBytes));

  std::string names(1, '\0');
  auto name = [&](const std::string &text) {
    return Elf64_Word(std::exchange(names, names + text + '\0').size());
  };
  enum : Elf64_Half { kWeights = 1, kSymbols, kStack, kNames, kSections };
  const Elf64_Xword size = bytes + abi::kSlackBytes;
  const Elf64_Sym symbols[] = {
      {}, {name(symbol), ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), STV_HIDDEN, kWeights, 0, size}};

  // Linkers put a large section aside, so that gigabytes of it do not part x64 code from its own data.
  constexpr Elf64_Xword kX64Large = 0x10000000;
  const Elf64_Off symbolsAt = sizeof(Elf64_Ehdr) + size, sectionsAt = symbolsAt + sizeof symbols;
  Elf64_Shdr sections[kSections]{};
  sections[kWeights] = {.sh_name = name(target.isX64() ? ".lrodata" : ".rodata"),
                        .sh_type = SHT_PROGBITS,
                        .sh_flags = SHF_ALLOC | (target.isX64() ? kX64Large : 0),
                        .sh_offset = sizeof(Elf64_Ehdr),
                        .sh_size = size,
                        .sh_addralign = abi::kAlignment};
  sections[kSymbols] = {.sh_name = name(".symtab"),
                        .sh_type = SHT_SYMTAB,
                        .sh_offset = symbolsAt,
                        .sh_size = sizeof symbols,
                        .sh_link = kNames,
                        .sh_info = 1, // the first global symbol
                        .sh_entsize = sizeof(Elf64_Sym)};
  // Without this, a linker may make the program's stack executable.
  sections[kStack] = {.sh_name = name(".note.GNU-stack"), .sh_type = SHT_PROGBITS};
  sections[kNames] = {.sh_name = name(".strtab"),
                      .sh_type = SHT_STRTAB,
                      .sh_offset = sectionsAt + sizeof sections,
                      .sh_size = names.size()};
  tables = bytesOf(symbols) + bytesOf(sections) + names;
  header =
      bytesOf(Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_REL,
                         .e_machine = Elf64_Half(target.isX64() ? EM_X86_64 : EM_AARCH64),
                         .e_version = EV_CURRENT,
                         .e_shoff = sectionsAt,
                         .e_ehsize = sizeof(Elf64_Ehdr),
                         .e_shentsize = sizeof(Elf64_Shdr),
                         .e_shnum = kSections,
                         .e_shstrndx = kNames});
}

Pieces WeightsObject::pieces() const {
  Pieces all{header};
  llvm::append_range(all, contents);
  all.push_back(tables);
  return all;
}

} // namespace lamella::library
