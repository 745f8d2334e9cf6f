// All stand-ins for Gloo's headers are in one file.
#pragma once

#include <gloo/context.h>
