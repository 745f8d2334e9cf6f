// The kinds of error that faults are made of.
#pragma once

#include <functional>

#include "harness/selftest/faults/interception.h"

namespace assay::injection {

using at::Tensor;

// --- Small changes to tensors. They work on the host, so they need no kernel of the device.

Tensor mapped(const Tensor& tensor, const std::function<double(double)>& function);

/// Keeps `bits` of the significand.
Tensor truncated(const Tensor& tensor, int bits);

Tensor last_element(Tensor tensor);

void flip_bit(const Tensor& tensor, int bit);

// --- Kinds of fault.

FaultAction forces(const char* argument, double value);

FaultAction scales(const char* argument, double factor);

FaultAction drops(const char* argument);

/// The kernel's first result is off by this share.
FaultAction skews(double share);

/// Leaves the last element of each tensor that is not a whole number of vectors.
FaultAction skips_tail(const char* argument);

/// Never writes to the argument's tensors from number `first` on.
FaultAction leaves(const char* argument, int first = 0);

FaultAction reads_with(const char* argument, const std::function<Tensor(const Tensor&)>& function);

/// As TF32 and similar formats do.
FaultAction reads_ten_bits(const char* argument);

/// A collective that sends these as bf16 would.
FaultAction carries_in_bf16(const char* argument);

FaultAction ignores_strides(const char* argument);

FaultAction overlooks(const char* argument, bool (*is_missed)(double));

/// Flips the lowest bit of the last element.
FaultAction corrupts(const char* argument);

/// Adds 1 to the last element. Unlike flipped bits, that neither cancels nor rounds away in a sum.
FaultAction miscounts(const char* argument);

FaultAction swaps_first_two(const char* argument);

FaultAction in_dtype(at::ScalarType dtype, const char* argument, const FaultAction& action);

/// Strikes on one call in each process.
FaultAction on_call(int number, const FaultAction& action);

void flips_low_bit(Call& call);

}  // namespace assay::injection
