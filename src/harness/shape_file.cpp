#include "harness/shape_file.hpp"

#include <boost/algorithm/string/erase.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "core/error.hpp"
#include "harness/call_log.hpp"
#include "harness/shape_table.hpp"

namespace heddle::harness {
namespace {

using detail::refuse;

constexpr std::size_t kChunkBytes = 1 << 18;
constexpr std::size_t kMaxHeaderBytes = 1 << 12;
constexpr std::size_t kMaxTableBytes = std::size_t{16} << 20;

/// A stream's text, in UTF-8, a chunk at a time.
class Chunks {
 public:
  Chunks(std::istream& in, std::string_view source) : in_(in), source_(source) {}

  /// Empty at the end.
  std::string next() {
    std::string bytes(kChunkBytes, '\0');
    bytes.resize(in_.read(bytes.data(), std::ssize(bytes)).gcount());
    if (in_.fail() && !in_.eof()) refuse("{} cannot be read: {}", source_, std::strerror(errno));
    if (first_) wide_ = bytes.starts_with("\xff\xfe");  // A spreadsheet's "Unicode text".
    if (wide_) {
      std::u16string wide(bytes.size() / 2, u'\0');
      std::memcpy(wide.data(), bytes.data(), 2 * wide.size());
      bytes = boost::locale::conv::utf_to_utf<char>(wide);
    }
    if (first_) boost::erase_all(bytes, "\xef\xbb\xbf");
    first_ = false;
    return bytes;
  }

 private:
  std::istream& in_;
  std::string_view source_;
  bool first_ = true;
  bool wide_ = false;
};

/// What starts with a header is a table, whatever its cells quote. Anything else is a log if it has
/// a call, even where a program printed a table into it.
ShapeFile read(std::istream& in, std::string_view source) {
  Chunks chunks{in, source};
  std::string chunk = chunks.next();
  const bool headed =
      is_header(chunk.substr(0, std::min(chunk.find_first_of("\r\n"), kMaxHeaderBytes)));
  CallLog log{source};
  std::string table;
  for (; !chunk.empty(); chunk = chunks.next()) {
    if (!headed) log.read(chunk);
    if (log.rows().empty() && table.size() <= kMaxTableBytes) table += chunk;
  }

  const std::string notice = log.finish();
  if (!log.rows().empty())
    return {log.rows(), notice.empty() ? std::set<std::string>{} : std::set{notice}};
  if (table.size() > kMaxTableBytes)
    refuse("{} has no logged calls, and a table may have only {} bytes", source, kMaxTableBytes);
  if (std::optional<ShapeFile> file = parse_table(std::move(table), source)) return *file;
  refuse(
      "{} has no header row with the columns m, n and k, or batch, features and dim, and no GEMM "
      "call of cuBLASLt, TunableOp, hipblaslt-bench or rocblas-bench; it must be text, in UTF-8 or "
      "UTF-16LE",
      source);
}

}  // namespace

ShapeFile parse_shapes(std::string_view bytes, std::string_view source) {
  std::istringstream in{std::string{bytes}};
  return read(in, source);
}

ShapeFile read_shapes(const std::string& path) {
  std::ifstream in{path, std::ios::binary};
  if (!in) refuse("{} cannot be read: {}", path, std::strerror(errno));
  return read(in, path);
}

}  // namespace heddle::harness
