// CUDA C++ for a host compiler. Every kernel is compiled with this in front of it.
//
// It includes no standard header: that keeps compiling quick, and NVRTC has none either.
// To add an intrinsic, add a line to the file for its kind, and a case to tests/intrinsics.cu.
#pragma once
#include "calls.hpp"
#include "shim/language.hpp"

#include "shim/bits.hpp"
#include "shim/entry.hpp"
#include "shim/math.hpp"
#include "shim/memory.hpp"
#include "shim/sync.hpp"
