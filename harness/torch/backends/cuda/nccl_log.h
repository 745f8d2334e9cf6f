// NCCL only tells which transports it chose in its log.
#pragma once

#include <string>
#include <string_view>

namespace assay {

/// Such as `NET/IB/GDRDMA, P2P/CUMEM`; empty if the log names none.
std::string nccl_transports(std::string_view log);

}  // namespace assay
