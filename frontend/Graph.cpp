#include "lamella/Graph.h"
