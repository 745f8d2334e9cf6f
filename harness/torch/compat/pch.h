// The precompiled header: what nearly every file that uses LibTorch includes.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <numbers>
#include <source_location>
#include <span>

#include "harness/torch/compat/aten.h"
