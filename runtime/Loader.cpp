// A model from a compiled library.
#include "lamella/Format.h"
#include "runtime/Files.h"
#include "runtime/ModelState.h"

#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <sys/stat.h>

namespace lamella {
namespace {

#ifdef __aarch64__
constexpr int kThisMachine = EM_AARCH64;
#else
constexpr int kThisMachine = EM_X86_64;
#endif

std::string machineName(int machine) {
  return machine == EM_X86_64 ? "x86-64" : machine == EM_AARCH64 ? "AArch64" : "another architecture";
}

/// The system's loader calls a library for another architecture missing, and crashes on one that is cut
/// short.
void checkFile(const std::filesystem::path &path) {
  InputFile file(path);
  const int64_t size = file.remaining();
  Elf64_Ehdr header{};
  const std::string start = file.readText(std::min<size_t>(size, sizeof header), "the header");
  if (!start.starts_with(ELFMAG))
    file.fail("expected a shared library; make one with `lamella compile MODEL -o MODEL.so`");
  std::memcpy(&header, start.data(), start.size());
  // The table of sections ends the file.
  if (start.size() < sizeof header || header.e_shoff > uint64_t(size) ||
      size - header.e_shoff < uint64_t(header.e_shnum) * header.e_shentsize)
    file.fail("the file is cut short");
  if (header.e_type == ET_REL)
    file.fail("expected a shared library, found an object file, which is for linking into a program");
  if (header.e_machine != kThisMachine)
    file.fail("the library is for " + machineName(header.e_machine) + ", but this CPU is " +
              machineName(kThisMachine));
}

/// The system's loader searches its own folders for a bare name. For a path that it has loaded before, it
/// returns the old library even if the file has been replaced, so then the path spells out the inode, in
/// steps that go nowhere.
std::string spellingOf(const std::filesystem::path &path) {
  std::string spelling = std::filesystem::absolute(path);
  struct stat status{};
  if (void *earlier = dlopen(spelling.c_str(), RTLD_NOW | RTLD_NOLOAD)) {
    dlclose(earlier);
    stat(spelling.c_str(), &status);
  }
  for (ino_t bits = status.st_ino; bits != 0; bits /= 2)
    spelling.insert(0, bits % 2 == 0 ? "/" : "/.");
  return spelling;
}

std::vector<std::string> stringsOf(const char *const *strings, int64_t count) {
  return {strings, strings ? strings + count : strings};
}

std::vector<Port> portsOf(const std::filesystem::path &path, std::span<const lamella_port> stored) {
  std::vector<Port> ports;
  for (const lamella_port &port : stored) {
    const std::optional<DType> dtype = parseDType(port.dtype);
    if (!dtype)
      failAt(path, std::string("'") + port.name + "' has the unknown dtype " + port.dtype);
    ports.push_back(
        {.name = port.name,
         .shape = {port.shape, port.shape + port.rank},
         .dtype = *dtype,
         .layout = port.layout,
         .storedShape = {port.stored_shape, port.stored_shape + port.stored_rank},
         .bytes = port.bytes,
         .overwrites = port.overwrites < 0 ? std::nullopt : std::optional<size_t>(port.overwrites),
         .extents = stringsOf(port.extents, port.rank),
         .storedExtents = stringsOf(port.stored_extents, port.stored_rank)});
  }
  return ports;
}

/// An `abi::Entry` whose one constant is a library's description. The CPU has been checked by then.
void enter(void *const *buffers, const void *const *constants, void *workspace, abi::ParallelFor parallelFor,
           void *context, const int64_t *sizes) {
  static_cast<const lamella_description *>(*constants)->run(sizes, buffers, workspace, parallelFor, context);
}

} // namespace

Model Model::load(const std::filesystem::path &path, int threads) {
  threads = resolveThreads(threads);
  checkFile(path);
  void *handle = dlopen(spellingOf(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    failAt(path, std::string("cannot load the library: ") + dlerror());
  const std::shared_ptr<void> library(handle, dlclose);

  const auto *model = static_cast<const lamella_description *>(dlsym(handle, abi::kDescriptionSymbol));
  if (!model)
    failAt(path, "the library holds no model; make one with `lamella compile MODEL -o MODEL.so`");
  if (model->format != LAMELLA_FORMAT)
    failAt(path, "the library has format " + std::to_string(model->format) +
                     ", but this runtime reads format " + std::to_string(LAMELLA_FORMAT));
  if (const char *obstacle = model->check())
    failAt(path, obstacle);

  const std::span ports(model->ports, model->input_count + model->output_count);
  std::vector<Dimension> dimensions;
  for (const lamella_dimension &dimension : std::span(model->dimensions, model->dimension_count))
    dimensions.push_back({dimension.name, dimension.typical});
  return Model(std::make_shared<State>(std::make_shared<Compiled>(
      portsOf(path, ports.first(model->input_count)), portsOf(path, ports.last(model->output_count)),
      PlanSummary{.cpu = model->cpu,
                  .sharedBytes = model->shared_bytes,
                  .scratchBytes = model->worker_bytes,
                  .constantBytes = model->weight_bytes,
                  .dimensions = dimensions},
      Program{enter,
              {model},
              model->shared_bytes,
              model->worker_bytes,
              model->useful_workers,
              {library},
              model->measure},
      threads)));
}

} // namespace lamella
