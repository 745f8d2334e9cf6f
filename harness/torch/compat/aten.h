// Tensors and their operators. Include this in place of <ATen/ATen.h>, which, like the headers of
// c10d, autograd and torch::nn, adds seconds of template instantiation to every file that sees it.
#pragma once

#include <ATen/Functions.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>
