// Recognises that the host has run out of something, which is no fault of a device.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace assay {

/// If an error's text shows that processes, memory, files or disk ran out: a sentence that says
/// which, with the limits that are in force. Otherwise empty. Libraries pass on no more of errno
/// than its text.
std::string shortage_in(std::string_view error, const std::filesystem::path& root = "/");

/// The error, followed by its shortage if it shows one.
std::string with_shortage(const std::string& error);

/// The sentence of shortage_in() for memory.
std::string shortage_of_memory();

/// The same sentence if there is no room for the threads of another group of ranks. It tries.
std::string shortage_of_threads();

/// Whether `ulimit -v` leaves too little room for a thread or a library. Code that meets that often
/// crashes, or throws without saying why. It is safe in a signal handler.
bool is_address_space_spent();

/// What a signal handler prints in that event, as it can send no message. shortage_in() finds it.
constexpr std::string_view kAddressSpaceSpent = "\nCannot allocate memory for any more mappings\n";

}  // namespace assay
