#ifndef LAMELLA_PASSES_TD
#define LAMELLA_PASSES_TD

include "mlir/Pass/PassBase.td"

class Lamella_Pass<string name> : Pass<"lamella-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::lamella::ir::LamellaDialect"];
}

def Differentiate : Lamella_Pass<"differentiate"> {
  let summary = "Replaces each request for gradients by the backward graph";
}

def Recognise : Lamella_Pass<"recognise"> {
  let summary = "Joins ops that exporters spell out in pieces";
}

def Simplify : Lamella_Pass<"simplify"> {
  let summary = "Folds batch norms and scales into weights and pads into convs, and drops what does nothing";
}

def DeconvToConv : Lamella_Pass<"deconv-to-conv"> {
  let summary = "Rewrites a deconv, or a conv beside an upsample, as a conv in phases";
}

def Expand : Lamella_Pass<"expand"> {
  let summary = "Rewrites every op in terms of the few that have a generator";
}

def Fuse : Lamella_Pass<"fuse"> {
  let summary = "Groups each heavy op with its elementwise neighbours and views into a kernel";
}

def Plan : Lamella_Pass<"plan"> {
  let summary = "Chooses layouts, algorithms and tiles, and joins kernels where strips pay";
  let options = [
    Option<"cpu", "cpu", "std::string", "\"\"", "An LLVM CPU name, for a module with no target; the host by default">,
    Option<"threads", "threads", "int64_t", "2", "The threads to divide the work among">,
    Option<"algorithm", "algorithm", "std::string", "\"auto\"", "auto, direct or winograd, for convs that name none">,
  ];
}

def Pack : Lamella_Pass<"pack"> {
  let summary = "Transforms and packs weights, and moves what depends on constants alone into @prepare";
}

def Place : Lamella_Pass<"place"> {
  let summary = "Gives every buffer an offset in the workspace, by lifetime";
}

#endif
