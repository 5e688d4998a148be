#ifndef LAMELLA_PASSES_TD
#define LAMELLA_PASSES_TD

include "mlir/Pass/PassBase.td"

class Lamella_Pass<string name> : Pass<"lamella-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::lamella::ir::LamellaDialect"];
}

def Differentiate : Lamella_Pass<"differentiate"> {
  let summary = "Replaces each request for gradients by the backward graph";
  let description = [{
    It runs first, before any weight is folded away. The backward graph is made of the forward ops wherever
    they can express it, so the later passes treat both alike.
  }];
}

def Recognise : Lamella_Pass<"recognise"> {
  let summary = "Joins ops that exporters spell out in pieces";
  let description = [{
    A group norm, a layer norm, an activation or a channel shuffle that arrives as its formula becomes one op,
    whose location keeps the names of all the pieces.
  }];
}

def Simplify : Lamella_Pass<"simplify"> {
  let summary = "Folds batch norms and scales into weights and pads into convs, and drops what does nothing";
  let description = [{
    The folds are ops on the weights, which `pack` later moves out of the call.
  }];
}

def Quantize : Lamella_Pass<"quantize"> {
  let summary = "Turns each layer between `dequantize` and `quantize` into an integer one, with scales in its epilogue";
}

def DeconvToConv : Lamella_Pass<"deconv-to-conv"> {
  let summary = "Rewrites a deconv, or a conv beside an upsample, as a conv in phases";
  let description = [{
    A deconv of stride `s` has `s` phases an axis. Each is a stride-1 conv over the original input with its
    own taps, and their outputs interleave, so no inserted zero is multiplied.
  }];
}

def Expand : Lamella_Pass<"expand"> {
  let summary = "Rewrites every op in terms of the few that have a generator";
  let description = [{
    Matrix products become pointwise convs; resampling, pooling and gathers become `taps`; norms become
    `moments` and maps.
  }];
}

def Fuse : Lamella_Pass<"fuse"> {
  let summary = "Groups each heavy op with its elementwise neighbours and views into a kernel";
  let description = [{
    A conv, a filter or a reduction takes the elementwise ops after it. The light ops that remain are copied
    into each kernel that reads them, unless storing their result is cheaper.
  }];
}

def Plan : Lamella_Pass<"plan"> {
  let summary = "Chooses layouts, algorithms and tiles, and joins kernels where strips pay";
  let description = [{
    One cost model prices every choice, and nothing is timed. Layouts are chosen for the whole graph at once,
    and each disagreement that remains becomes a `reorder` inside a kernel. Each kernel gets its `tile`,
    `lanes` and `reason`.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "\"\"", "An LLVM CPU name, for a module with no target; the host by default">,
    Option<"threads", "threads", "int64_t", "2", "The threads to divide the work among">,
    Option<"algorithm", "algorithm", "std::string", "\"auto\"", "auto, direct or winograd, for convs that name none">,
    Option<"bf16", "bf16", "bool", "false", "Lets float convs round their operands to bf16 where that is faster">,
  ];
}

def Pack : Lamella_Pass<"pack"> {
  let summary = "Transforms and packs weights, and moves what depends on constants alone into @prepare";
  let description = [{
    The driver compiles `@prepare` like any other function and runs it once. `@main` reads its results through
    `lamella.prepared`.
  }];
}

def Place : Lamella_Pass<"place"> {
  let summary = "Gives every buffer an offset in the workspace, by lifetime";
  let description = [{
    The largest buffers are placed first, each at the lowest offset that is free for its whole lifetime. The
    offsets are written on the kernels.
  }];
}

#endif
