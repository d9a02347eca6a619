include(supply/registry/build.cmake)
