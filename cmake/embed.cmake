# Writes the files of FOLDER into the C++ source OUTPUT, as web/assets.h declares them.
file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*)
set(entries "")
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
  string(APPEND entries "    {\"${name}\", \"${escaped}\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"web/assets.h\"

std::span<const tandem::Asset> tandem::dashboard_assets() {
  using namespace std::string_view_literals;
  static constexpr Asset assets[] = {
${entries}  };
  return assets;
}
")
