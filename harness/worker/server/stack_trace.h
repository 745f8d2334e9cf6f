// Stack traces of a process that crashes, exits or hangs.
#pragma once

namespace assay {

/// From now on a fatal signal, a call of exit(), or the supervisor's request writes the stack to
/// `fd`. After a request the process closes `fd` and waits to be killed.
void write_stack_traces_to(int fd);

}  // namespace assay
