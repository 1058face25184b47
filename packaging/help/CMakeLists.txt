# The manual page and the shells' completions are made from what the command says of itself.
if(CMAKE_CROSSCOMPILING)
  message(STATUS "Building without the manual page and completions: the command cannot run here")
  return()
endif()

function(add_help_file form file destination)
  add_custom_command(
    OUTPUT ${file}
    COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/generate.sh $<TARGET_FILE:roundel_cli> ${form} ${file}
    DEPENDS roundel_cli roundel generate.sh read.awk ${form}.awk complete.sh
    VERBATIM)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${file} DESTINATION ${destination} COMPONENT runtime)
endfunction()

# Under /usr, Debian's zsh searches another folder. The prefix is known only when installing.
install(CODE [[
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES "/usr$" AND EXISTS /etc/debian_version)
    set(zsh_folder vendor-completions)
  endif()]] COMPONENT runtime)

add_help_file(manual roundel.1 ${CMAKE_INSTALL_MANDIR}/man1)
add_help_file(bash roundel.bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
add_help_file(zsh _roundel ${CMAKE_INSTALL_DATADIR}/zsh/\${zsh_folder})
add_custom_target(roundel_help ALL DEPENDS roundel.1 roundel.bash _roundel)
