# Gives `target` the file as `const char SYMBOL[]`, with a NUL after it, and `size_t SYMBOL_bytes`.
function(roundel_embed target symbol file)
  cmake_path(ABSOLUTE_PATH file)
  set(holder ${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.c)
  file(CONFIGURE OUTPUT ${holder} @ONLY CONTENT [[
__asm__(".pushsection .rodata\n"
        ".globl @symbol@, @symbol@_bytes\n"
        ".hidden @symbol@, @symbol@_bytes\n"
        "@symbol@: .incbin \"@file@\"\n"
        "1: .byte 0\n"
        ".balign 8\n"
        "@symbol@_bytes: .quad 1b - @symbol@\n"
        ".popsection\n");
]])
  set_source_files_properties(${holder} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${holder})
endfunction()

# Builds a file of handlers into `target` twice: as C for cpu, and as the text NAME_source, which a
# GPU's runtime compiles.
function(roundel_add_handlers target file)
  cmake_path(GET file STEM name)
  target_sources(${target} PRIVATE ${file})
  roundel_embed(${target} ${name}_source ${file})
endfunction()
