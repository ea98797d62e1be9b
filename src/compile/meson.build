compile_sources = files(
  'assemble.c',
  'cache.c',
  'cause.c',
  'compiler.c',
  'device_build.c',
  'diagnostics.c',
  'executable_build.c',
  'host_build.c',
  'input.c',
  'labels.c',
  'object.c',
  'options.c',
  'precompiled.c',
  'probe.c',
  'ptx.c',
  'ptx_link.c',
  'ptx_module.c',
  'toolchain.c',
)

compile_dependencies = [dependency('libcrypto'), libdl]

nvrtc_helper_sources = files('nvrtc_main.c')
