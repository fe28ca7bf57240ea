# Writes a C++ function that gives the path and text of each of FILES, which are relative to ROOT.
# Run with: cmake -DROOT= -DFILES= -DHEADER= -DFUNCTION= -DOUTPUT= -P embed.cmake

set(entries "")
foreach(file IN LISTS FILES)
  file(READ "${ROOT}/${file}" text)
  string(APPEND entries "    {\"${file}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"${HEADER}\"

std::span<const heddle::detail::EmbeddedFile> ${FUNCTION}() {
  static constexpr heddle::detail::EmbeddedFile files[]{
${entries}  };
  return files;
}
")
