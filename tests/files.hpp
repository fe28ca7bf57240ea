#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace heddle::test {

/// An empty folder that is removed with all that is in it.
struct TemporaryFolder {
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "heddle-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error{"no temporary folder"};
    path = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path;
};

inline std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream{path, std::ios::binary}.rdbuf();
  return text.str();
}

/// For each byte, a copy with `bits` flipped in it, and one that is cut short before it.
inline std::vector<std::string> damaged_copies(const std::string& whole, int bits) {
  std::vector<std::string> copies;
  for (std::size_t i = 0; i < whole.size(); ++i) {
    copies.emplace_back(whole)[i] = static_cast<char>(whole[i] ^ bits);
    copies.push_back(whole.substr(0, i));
  }
  return copies;
}

}  // namespace heddle::test
