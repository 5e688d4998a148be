// The whole C++ API.
#pragma once

#include "lamella/Gradients.h"
#include "lamella/Graph.h"
#include "lamella/Library.h"
#include "lamella/Load.h"
#include "lamella/Model.h"
#include "lamella/Operations.h"
#include "lamella/Tensor.h"
#include "lamella/TensorFiles.h"
