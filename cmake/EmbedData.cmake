# cmake -DDATA=folder -DOUTPUT=file.cc -P EmbedData.cmake: compiles the tables into the program.
file(GLOB tables "${DATA}/*.tsv")
set(code "#include \"knowledge/table.h\"\n\nstd::string_view gpuwhy::embedded_table(std::string_view name) {\n")
foreach(table IN LISTS tables)
  get_filename_component(name "${table}" NAME_WE)
  file(READ "${table}" text)
  string(APPEND code "  if (name == \"${name}\") return R\"table(${text})table\";\n")
endforeach()
file(WRITE "${OUTPUT}" "${code}  return {};\n}\n")
