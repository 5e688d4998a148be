// `lamella._core`: graphs and models as C++ has them. The package's Python code converts arrays for it.
#include "lamella/Lamella.h"
#include "python/native/Sizes.h"
#include "python/native/Words.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>

namespace lamella::python {
namespace {

namespace fs = std::filesystem;
namespace nb = nanobind;
using namespace nb::literals;

using Shape = std::vector<int64_t>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
/// A dense, row-major NumPy array, and its dtype, which no protocol can give for the narrow floats.
using Array = std::pair<nb::object, std::string_view>;
/// Of unsigned integers, as wide as the dtype that they stand for.
using Bits = nb::ndarray<nb::numpy>;

/// The array must outlive the tensor.
Tensor borrowed(const Array &array, bool isWritten = false) {
  const DType dtype = dtypeNamed(array.second);
  Py_buffer view;
  if (PyObject_GetBuffer(array.first.ptr(), &view, isWritten ? PyBUF_CONTIG : PyBUF_CONTIG_RO) != 0)
    throw nb::python_error();
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> release(&view, PyBuffer_Release);
  if (view.itemsize != dtypeBytes(dtype))
    throw nb::type_error("the array's elements are not of the dtype's size");
  return Tensor::borrow({view.shape, view.shape + view.ndim}, dtype, view.buf);
}

Bits asArray(Tensor tensor) {
  auto *held = new Tensor(std::move(tensor));
  const nb::capsule owner(held, [](void *last) noexcept { delete static_cast<Tensor *>(last); });
  const std::vector<size_t> shape(held->shape().begin(), held->shape().end());
  const nb::dlpack::dtype bits{uint8_t(nb::dlpack::dtype_code::UInt), uint8_t(8 * dtypeBytes(held->dtype())),
                               1};
  return {held->data(), shape.size(), shape.data(), owner, nullptr, bits};
}

/// The model at the sizes of its inputs.
Model fitted(const Model &model, const std::vector<Tensor> &inputs) {
  if (std::ranges::equal(model.inputs(), inputs, {}, &Port::storedShape, &Tensor::shape))
    return model;
  const nb::gil_scoped_release release; // a size may have to be compiled for
  TensorMap named;
  for (size_t index = 0; index < inputs.size(); ++index)
    named.emplace(model.inputs()[index].name, inputs[index]);
  return model.fittedTo(named);
}

/// An output that overwrites an input has no array of its own.
std::vector<std::optional<Bits>> run(const Model &compiled, const std::vector<Array> &arrays) {
  if (arrays.size() != compiled.inputs().size())
    throw nb::type_error("expected one array for each input");
  std::vector<bool> isWritten(arrays.size());
  for (const Port &port : compiled.outputs())
    if (port.overwrites)
      isWritten[*port.overwrites] = true;
  std::vector<Tensor> tensors;
  for (size_t index = 0; index < arrays.size(); ++index)
    tensors.push_back(borrowed(arrays[index], isWritten[index]));
  const Model model = fitted(compiled, tensors);
  std::vector<const void *> inputs;
  for (size_t index = 0; index < tensors.size(); ++index) {
    if (const std::optional<std::string> fault = mismatch(model.inputs()[index], tensors[index]))
      throw Error("error: " + *fault);
    inputs.push_back(tensors[index].data());
  }
  std::vector<std::optional<Bits>> results;
  std::vector<void *> outputs;
  for (const Port &port : model.outputs()) {
    results.push_back(port.overwrites ? std::nullopt
                                      : std::optional(asArray(model.newOutput(results.size()))));
    outputs.push_back(port.overwrites ? nullptr : results.back()->data());
  }
  const nb::gil_scoped_release release;
  model.run(inputs, outputs);
  return results;
}

void defineError(nb::module_ &module) {
  const nb::object error = nb::steal(
      PyErr_NewExceptionWithDoc("lamella.Error", "A bad model or bad data.", PyExc_Exception, nullptr));
  module.attr("Error") = error;
  nb::register_exception_translator(
      [](const std::exception_ptr &thrown, void *type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error &fault) {
          // The names of files and nodes need not be UTF-8.
          const nb::object message =
              nb::steal(PyUnicode_DecodeUTF8(fault.what(), std::strlen(fault.what()), "backslashreplace"));
          PyErr_SetObject(static_cast<PyObject *>(type), message.ptr());
        }
      },
      error.ptr());
}

void defineModel(nb::module_ &module) {
  nb::class_<Port>(module, "Port", "One input or output of a model.")
      .def_ro("name", &Port::name)
      .def_ro("shape", &Port::shape, "Logical and channels-first, at the typical sizes.")
      .def_prop_ro("dtype", [](const Port &port) { return dtypeName(port.dtype); })
      .def_ro("layout", &Port::layout, "A tag such as 'nhwc'. Empty for row-major.")
      .def_ro("stored_shape", &Port::storedShape, "The shape of the caller's array.")
      .def_ro("extents", &Port::extents, "The shape as formulas. Empty if it is the same at all sizes.")
      .def_ro("overwrites", &Port::overwrites, "The position of the input that an output is written into.")
      .def("__repr__", [](const Port &port) {
        return nb::str("Port({!r}, {}, {!r}, {!r})")
            .format(port.name, port.extents.empty() ? nb::cast(port.shape) : nb::cast(port.extents),
                    dtypeName(port.dtype), port.layout);
      });
  nb::class_<KernelSummary>(module, "Kernel", "What a plan says of one kernel.")
      .def_ro("nodes", &KernelSummary::nodes)
      .def_ro("shape", &KernelSummary::shape)
      .def_ro("dtype", &KernelSummary::dtype)
      .def_ro("layout", &KernelSummary::layout)
      .def_ro("algorithm", &KernelSummary::algorithm)
      .def_ro("reason", &KernelSummary::reason);
  nb::class_<Dimension>(module, "Dimension", "A named dimension that takes its size at each call.")
      .def_ro("name", &Dimension::name)
      .def_ro("typical", &Dimension::typical, "The size that the plan is for.")
      .def_prop_ro("open", &Dimension::isOpen, "Whether one compilation serves every size.")
      .def_ro("reason", &Dimension::whySpecialised, "Why it is not open.");
  nb::class_<PlanSummary>(module, "Plan", "What the compiler decided for a model.")
      .def_ro("cpu", &PlanSummary::cpu)
      .def_ro("dimensions", &PlanSummary::dimensions)
      .def_ro("kernels", &PlanSummary::kernels)
      .def_ro("workspace_bytes", &PlanSummary::workspaceBytes)
      .def_ro("constant_bytes", &PlanSummary::constantBytes);
  nb::class_<Model>(module, "Model")
      .def_static("load", &Model::load, "path"_a, "threads"_a, WithoutGil())
      .def_prop_ro("inputs", &Model::inputs, nb::rv_policy::copy)
      .def_prop_ro("outputs", &Model::outputs, nb::rv_policy::copy)
      .def_prop_ro("plan", &Model::plan, nb::rv_policy::copy)
      .def_prop_ro("threads", &Model::threads)
      .def("run", run, "arrays"_a);
}

void defineGraph(nb::module_ &module) {
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def(
          "__init__",
          [](CompileOptions *self, const std::string &cpu, int threads, std::string_view algorithm,
             std::string_view precision) {
            new (self)
                CompileOptions{.cpu = cpu,
                               .threads = threads,
                               .algorithm = algorithmNamed(algorithm),
                               .precision = chosen<Precision>("precision", precision, {"f32", "bf16"})};
          },
          "cpu"_a = "", "threads"_a = 0, "algorithm"_a = "auto", "precision"_a = "f32")
      .def_ro("threads", &CompileOptions::threads);
  nb::class_<Graph>(module, "Graph")
      .def(nb::init())
      .def("dimension", &Graph::dimension)
      .def("size", [](Graph &graph, const Size &size) { return graph.size(extentOf(size)); })
      .def("input",
           [](Graph &graph, const std::string &name, const SizeList &shape, std::string_view dtype,
              const std::string &layout) {
             return graph.input(name, extentsOf(shape), {dtypeNamed(dtype), layout});
           })
      .def("constant", [](Graph &graph, const Array &array,
                          const std::string &name) { return graph.constant(borrowed(array).clone(), name); })
      .def(
          "output",
          [](Graph &graph, const std::string &name, const Value &value, const std::string &layout,
             const std::optional<Value> &overwrites) {
            graph.output(name, value, {layout, overwrites.value_or(Value())});
          },
          "name"_a, "value"_a, "layout"_a, "overwrites"_a.none())
      .def(
          "compile", [](const Graph &graph, const CompileOptions &options) { return graph.compile(options); },
          WithoutGil())
      .def(
          "write_library",
          [](const Graph &graph, const fs::path &path, const CompileOptions &options) {
            writeLibrary(graph, path, options);
          },
          WithoutGil())
      .def("to_mlir", &Graph::toMlir);
}

void defineFiles(nb::module_ &module) {
  using Sizes = std::map<std::string, int64_t>;
  using Names = std::vector<std::string>;
  module.def(
      "load_graph",
      [](const fs::path &path, const std::string &label, const Sizes &dims, const Sizes &typical,
         const std::map<std::string, Shape> &shapes, const std::map<std::string, Array> &constants,
         const Names &from, const Names &to, const Names &gradients) {
        LoadOptions options{.dims = dims,
                            .typical = typical,
                            .shapes = shapes,
                            .from = from,
                            .to = to,
                            .gradients = gradients,
                            .label = label};
        for (const auto &[name, array] : constants)
          options.constants[name] = borrowed(array).clone();
        const nb::gil_scoped_release release;
        return loadGraph(path, options);
      },
      "path"_a, "label"_a, "dims"_a, "typical"_a, "shapes"_a, "constants"_a, "start"_a, "stop"_a,
      "gradients"_a);
  module.def("write_file",
             [](const fs::path &path, const nb::ndarray<const uint8_t, nb::c_contig> &contents) {
               const nb::gil_scoped_release release;
               writeFile(path, {reinterpret_cast<const char *>(contents.data()), contents.size()});
             });

  nb::class_<OnnxTensor>(module, "OnnxTensor")
      .def_ro("name", &OnnxTensor::name)
      .def_ro("type", &OnnxTensor::type)
      .def_ro("shape", &OnnxTensor::shape);
  nb::class_<OnnxDescription>(module, "OnnxDescription")
      .def_ro("inputs", &OnnxDescription::inputs)
      .def_ro("outputs", &OnnxDescription::outputs)
      .def_ro("producer_name", &OnnxDescription::producerName)
      .def_ro("graph_name", &OnnxDescription::graphName)
      .def_ro("domain", &OnnxDescription::domain)
      .def_ro("description", &OnnxDescription::description)
      .def_ro("graph_description", &OnnxDescription::graphDescription)
      .def_ro("version", &OnnxDescription::version)
      .def_ro("metadata", &OnnxDescription::metadata);
  module.def("describe_onnx", describeOnnx, WithoutGil());
}

} // namespace
} // namespace lamella::python

NB_MODULE(_core, module) {
  using namespace lamella::python;
  nb::module_::import_("lamella.ops"); // it defines `Value`
  module.attr("version") = LAMELLA_VERSION;
  for (auto define : {defineError, defineModel, defineGraph, defineFiles})
    define(module);
}
