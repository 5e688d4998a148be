#include "runtime/Executable.h"
