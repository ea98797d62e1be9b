emit_sources = files(
  'constants.c',
  'device_form.c',
  'emit.c',
  'form.c',
  'headers.c',
  'host_form.c',
  'names.c',
  'probes.c',
  'rewriter.c',
  'text.c',
  'unit.c',
  'variables.c',
)
