# find_package(Lamella) gives Lamella::Lamella, Lamella::Runtime and lamella_add_model.
include(CMakeFindDependencyMacro)
find_dependency(TBB)

include(${CMAKE_CURRENT_LIST_DIR}/LamellaTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/LamellaModel.cmake)
