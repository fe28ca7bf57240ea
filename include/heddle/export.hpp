#pragma once

#define HEDDLE_API __attribute__((visibility("default")))

/// Nothing in this namespace is API.
namespace heddle::detail {
struct Access;
}
