// Slurm's way of writing many hosts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay {

/// `a[08-10,12],r[1-2]n[3-4] login`: commas or white space part the names, and a name may have
/// several ranges. Throws BadInput for a malformed list, or one of over 100,000 hosts.
std::vector<std::string> expand_host_list(std::string_view list);

/// The same for a list whose names are globs. Brackets that hold more than numbers stay as they
/// are.
std::vector<std::string> expand_host_patterns(std::string_view list);

/// In lower case and without its domain, so that a scheduler's name equals the kernel's.
std::string short_host_name(std::string_view host);

/// A host list as Slurm writes it, or the name of a file of them, in which `#` starts a comment.
/// What MPI adds to a host, as in `n1 slots=8` and `n1:8`, is left out.
std::vector<std::string> read_expected_hosts(const std::string& list_or_file);

}  // namespace assay
