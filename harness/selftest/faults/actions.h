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

Mischief forces(const char* argument, double value);

Mischief scales(const char* argument, double factor);

Mischief drops(const char* argument);

/// The kernel's first result is off by this share.
Mischief skews(double share);

/// Leaves the last element of each tensor that is not a whole number of vectors.
Mischief skips_tail(const char* argument);

/// Never writes to the argument's tensors from number `first` on.
Mischief leaves(const char* argument, int first = 0);

Mischief reads_with(const char* argument, const std::function<Tensor(const Tensor&)>& function);

/// As TF32 and its like do.
Mischief reads_ten_bits(const char* argument);

/// A collective that sends these as bf16 would.
Mischief carries_in_bf16(const char* argument);

Mischief ignores_strides(const char* argument);

Mischief overlooks(const char* argument, bool (*is_missed)(double));

/// Flips the lowest bit of the last element.
Mischief corrupts(const char* argument);

/// Adds 1 to the last element. Unlike flipped bits, that neither cancels nor rounds away in a sum.
Mischief miscounts(const char* argument);

Mischief swaps_first_two(const char* argument);

Mischief in_dtype(at::ScalarType dtype, const char* argument, const Mischief& mischief);

/// Strikes on one call in each process.
Mischief on_call(int number, const Mischief& mischief);

void flips_low_bit(Call& call);

}  // namespace assay::injection
