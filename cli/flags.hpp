#pragma once

namespace heddle::cli {

/// Reads the command line, runs its command, and gives the exit status.
int run(int argc, char** argv);

}  // namespace heddle::cli
