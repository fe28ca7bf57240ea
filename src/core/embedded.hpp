#pragma once

namespace heddle::detail {

/// A file of the project that the build has compiled in.
struct EmbeddedFile {
  const char* path;
  const char* text;
};

}  // namespace heddle::detail
